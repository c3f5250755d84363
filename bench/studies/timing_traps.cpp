// Why does my memcpy get slower when my kernel does more? A kernel and then a copy of its output,
// on the default stream, by four clocks. Only the last is right about both.
#include <chrono>

#include <fmt/core.h>

#include "bench/cublas.hpp"
#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t trap_size = std::size_t{2048} * 2048;

void synchronize() { check(cudaDeviceSynchronize(), "waiting for the GPU"); }

struct Reading {
  double kernel_us;
  double copy_us;
  bool valid = true;
};

/// Runs a mix of one kernel and one copy, by one clock or another.
class Clocks {
 public:
  explicit Clocks(const MeasurementContext& context)
      : kernel_(prepare({"the kernel", {{.tasks = {0}}}}, context.memory, context.code)),
        from_(context.memory.address(context.memory.mix().tasks[1].operands[0].range)),
        to_(context.memory.address(context.memory.mix().tasks[1].operands[1].range)) {}

  /// Wrong. A launch returns at once, so a copy that blocks is charged for the kernel too. A copy
  /// within the GPU does not even block.
  [[nodiscard]] Reading unsynced_clock() const {
    const Stopwatch stopwatch;
    kernel_(nullptr);
    const double kernel_us = stopwatch.microseconds();
    copy();
    return {kernel_us, stopwatch.microseconds() - kernel_us};
  }

  /// Right for long work. Each time includes a launch and a wake-up.
  [[nodiscard]] Reading synced_clock() const {
    const Stopwatch stopwatch;
    kernel_(nullptr);
    synchronize();
    const double kernel_us = stopwatch.microseconds();
    copy();
    synchronize();
    return {kernel_us, stopwatch.microseconds() - kernel_us};
  }

  /// An idle GPU stamps the first event at once, and then waits for the host's next call.
  [[nodiscard]] Reading plain_events() const {
    queue_between_events();
    synchronize();
    return read_events(true);
  }

  /// The GPU starts only when everything is queued.
  [[nodiscard]] Reading gated_events() const {
    return read_events(
        gate_.hold(nullptr, std::chrono::milliseconds(20), [&] { queue_between_events(); }));
  }

 private:
  void copy() const {
    check(cudaMemcpy(to_, from_, trap_size * sizeof(float), cudaMemcpyDefault), "copying");
  }

  void queue_between_events() const {
    record_event(start_, nullptr);
    kernel_(nullptr);
    record_event(middle_, nullptr);
    queue_copy(from_, to_, trap_size * sizeof(float), nullptr);
    record_event(stop_, nullptr);
  }

  [[nodiscard]] Reading read_events(bool valid) const {
    return {elapsed_us(start_.get(), middle_.get()), elapsed_us(middle_.get(), stop_.get()), valid};
  }

  Enqueue kernel_;
  const float* from_;
  float* to_;
  Gate gate_;
  Event start_ = make_event(cudaEventDefault);
  Event middle_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
};

constexpr std::pair<const char*, Reading (Clocks::*)() const> clocks[] = {
    {"unsynced_clock", &Clocks::unsynced_clock},
    {"synced_clock", &Clocks::synced_clock},
    {"plain_events", &Clocks::plain_events},
    {"gated_events", &Clocks::gated_events}};

void read_clocks(const MeasurementContext& context, std::span<const Subject> subjects) {
  const Clocks timed(context);
  for (const Subject& subject : subjects) {
    const auto read = variant_of(clocks, subject.row);
    std::vector<double> kernel_us;
    std::vector<double> copy_us;
    context.verifier.reset();
    for (std::size_t round = 0; round < context.stopping.min_rounds; ++round) {
      context.timer.set_up_run();
      const Reading reading = (timed.*read)();
      synchronize();
      if (!reading.valid) continue;
      kernel_us.push_back(reading.kernel_us);
      copy_us.push_back(reading.copy_us);
    }
    context.verifier.check_outputs();
    if (kernel_us.empty()) {
      subject.row.add_note("the host blocked behind the gate, so this clock has no reading");
      continue;
    }
    subject.row.add_note("only kernel_us and copy_us are read by the row's clock");
    subject.row.extras = {{"kernel_us", quantile(kernel_us, 0.5)},
                          {"copy_us", quantile(copy_us, 0.5)}};
  }
}

Range add_trap_kernel(MixBuilder& builder, unsigned rounds) {
  const Range in = builder.input("in", trap_size);
  return builder.add(iterate_task("iterate", rounds, in, builder.output("out", trap_size)));
}

void add_cublas_call(MixBuilder& builder, const DeviceSpec& /*device*/) {
  const Range c = builder.sgemm(Tile::large, 2048);
  builder.mix.tasks.back().work = cublas_sgemm({2048, 2048, 2048});
  builder.copy(c, builder.output("copy", trap_size, Space::pinned));
}

}  // namespace

std::vector<Experiment> timing_traps_study() {
  std::vector<Experiment> study;
  for (const Space space : {Space::pinned, Space::device}) {
    for (unsigned rounds = 16; rounds <= 16384; rounds *= 4) {
      const auto add_tasks = [=](MixBuilder& builder, const DeviceSpec&) {
        const Range out = add_trap_kernel(builder, rounds);
        builder.copy(out, builder.output("copy", trap_size, space));
      };
      study.push_back(study_point("timing_traps",
                                  space == Space::device ? "copy_on_device" : "copy_to_host",
                                  fmt::format("rounds={}", rounds), add_tasks,
                                  serial_variants(clocks), followed_by(read_clocks)));
    }
  }
  study.push_back(study_point("timing_traps", "cublas", "", add_cublas_call,
                              serial_variants(clocks), followed_by(read_clocks)));
  return study;
}

}  // namespace fatkernel::bench
