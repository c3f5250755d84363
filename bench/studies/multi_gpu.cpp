// How do I drive several GPUs? A mix's independent parts are shared out, and the host hears of each
// part's end, as a program that uses the results would.
#include <algorithm>
#include <deque>
#include <exception>

#include <fmt/format.h>

#include <fatkernel/completion.hpp>

#include "bench/across_devices.hpp"
#include "bench/openmp_load.hpp"
#include "bench/study.hpp"
#include "harness/runtime/device.hpp"

namespace fatkernel::bench {
namespace {

/// Keeps two parts queued on one device, so that it has work while the host sees to the first.
class Feeder {
 public:
  explicit Feeder(const DeviceWork& work) : work_(work) {
    select_device(work.device);  // An event belongs to the device that it is made on.
    while (slots_.size() < depth) slots_.emplace_back(Wait::spin);
    top_up();
  }

  [[nodiscard]] bool busy() const { return ended_ < queued_; }
  [[nodiscard]] const Completion& oldest() const { return slots_[ended_ % depth]; }

  /// For when the oldest part is done. This is the place to use its results.
  void advance() {
    ++ended_;
    top_up();
  }

 private:
  static constexpr std::size_t depth = 2;

  void top_up() {
    select_device(work_.device);  // It is a setting of the thread.
    for (; queued_ < std::min(ended_ + depth, work_.parts.size()); ++queued_) {
      work_.parts[queued_](work_.stream);
      slots_[queued_ % depth].record(work_.stream);
    }
  }

  const DeviceWork& work_;
  std::vector<Completion> slots_;
  std::size_t queued_ = 0;
  std::size_t ended_ = 0;
};

/// The threads launch at the same time, and each may block without harm to the others. OpenMP keeps
/// them between runs: a new thread and its first CUDA call cost hundreds of microseconds.
void thread_per_device(std::span<const DeviceWork> devices) {
  std::vector<std::exception_ptr> errors(devices.size());
#pragma omp parallel for num_threads(devices.size())
  for (std::size_t i = 0; i < devices.size(); ++i) {
    try {
      for (Feeder feeder(devices[i]); feeder.busy(); feeder.advance()) feeder.oldest().wait();
    } catch (...) {
      errors[i] = std::current_exception();  // None may leave the loop.
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

/// One thread and no locks. It must never block, or the other devices run dry.
void event_loop(std::span<const DeviceWork> devices) {
  std::deque<Feeder> feeders(devices.begin(), devices.end());
  while (std::ranges::any_of(feeders, &Feeder::busy)) {
    for (Feeder& feeder : feeders) {
      if (feeder.busy() && feeder.oldest().done()) feeder.advance();
    }
  }
}

std::vector<Measurement> measure(const Experiment& experiment, const Mix& mix,
                                 const StudySettings& settings) {
  std::vector<Driver> drivers = {
      {"one_device", {settings.devices.at(0)}, event_loop},
      {"threads", settings.devices, thread_per_device, require_free_openmp_threads},
      {"event_loop", settings.devices, event_loop}};
  std::erase_if(drivers, [&](const Driver& driver) { return !experiment.runs(driver.name); });
  std::vector<Measurement> measurements =
      compare_drivers(experiment.mix, mix, drivers, experiment.code, settings);
  for (Measurement& measurement : measurements) {
    measurement.row.params = fmt::format("devices={}", fmt::join(settings.devices, ","));
  }
  return measurements;
}

void add_sgemms(MixBuilder& builder, const DeviceSpec& /*device*/) {
  for (int i = 0; i < 16; ++i) builder.sgemm(Tile::large, 2048);
}

}  // namespace

std::vector<Experiment> multi_gpu_study() {
  const std::vector<Strategy> variants = {{"one_device", {}}, {"threads", {}}, {"event_loop", {}}};
  // The host limits the first mix, and the GPU the second.
  std::vector<Experiment> study = study_of(multi_gpu_table, {"chains32"}, variants);
  study.push_back(study_point(multi_gpu_table, "sgemms16", "", add_sgemms, variants));
  for (Experiment& experiment : study) {
    experiment.measure = measure;
    experiment.adjust = [](StudySettings& settings) { settings.stopping.max_seconds *= 4; };
  }
  return study;
}

}  // namespace fatkernel::bench
