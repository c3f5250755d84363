#include "harness/measure/timer.hpp"

#include <chrono>
#include <utility>

#include "harness/measure/watchdog.hpp"
#include "harness/runtime/probes.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

/// One time-out may be the host being descheduled. This many in a row are the work's own doing.
constexpr int gate_attempts = 3;

std::chrono::nanoseconds gate_timeout(double submit_us) {
  return std::chrono::milliseconds(20) +
         std::chrono::duration_cast<std::chrono::nanoseconds>(Microseconds(4 * submit_us));
}

}  // namespace

std::size_t Timer::scratch_bytes(Cache cache, const DeviceSpec& device) {
  // L2 does not evict in strict order of age, so one cache's worth would leave some lines behind.
  return cache == Cache::cold ? 4 * device.l2_bytes : 0;
}

Timer::Timer(const MixMemory& memory, cudaStream_t stream, Cache cache, const DeviceSpec& device)
    : memory_(memory), stream_(stream), flush_bytes_(scratch_bytes(cache, device)) {
  if (flush_bytes_ == 0) return;
  flush_ = allocate(flush_bytes_);
  check(cudaMemsetAsync(flush_.get(), 0, flush_bytes_, stream), "preparing to flush L2");
  check(cudaStreamSynchronize(stream), "preparing to flush L2");
}

SampleSource Timer::source(ReadyPlan work) const {
  // A first launch loads its module, which would wait for a shut gate.
  (void)run_freely(work.queue);
  return [this, gated = !work.blocks_host, work = std::move(work.queue)]() mutable {
    const Sample taken = sample(work, gated);
    gated = taken.gated;
    return taken;
  };
}

void Timer::set_up_run() const {
  memory_.restore(stream_);
  if (flush_) launch_read_sweep(flush_.get(), flush_bytes_, stream_);
  check(cudaStreamSynchronize(stream_), "preparing a timed run");
}

Sample Timer::run_freely(const Enqueue& work) const {
  set_up_run();
  const GpuWait wait;
  Sample sample;
  const Stopwatch stopwatch;
  work(stream_);
  sample.submit_us = stopwatch.microseconds();
  check(cudaStreamSynchronize(stream_), "waiting for a timed run");
  sample.wall_us = stopwatch.microseconds();
  return sample;
}

Sample Timer::sample(const Enqueue& work, bool gated) const {
  const auto between_events = [&](cudaStream_t stream) {
    record_event(start_, stream);
    work(stream);
    record_event(stop_, stream);
  };
  Sample sample = gated ? run_freely(work) : Sample();
  bool held = false;
  for (int attempt = 0; gated && !held && attempt < gate_attempts; ++attempt) {
    set_up_run();
    const GpuWait wait;
    held = gate_.hold(stream_, gate_timeout(sample.submit_us), [&] { between_events(stream_); });
  }
  if (!held) sample = run_freely(between_events);
  sample.gated = held;
  sample.gpu_us = elapsed_us(start_.get(), stop_.get());
  return sample;
}

}  // namespace fatkernel
