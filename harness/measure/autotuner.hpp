// One mix on the GPU, with its right answer and the strategies that compete on it.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "harness/measure/comparison.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/tracer.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel {

class Autotuner {
 public:
  /// Establishes the right answer and times each task alone. The arguments must outlive it.
  Autotuner(const Mix& mix, const Fuser& fuser, const DeviceSpec& device, const Settings& settings);

  /// Plans, checks and verifies a strategy's candidates. It must outlive the contest. `index` is
  /// its place among the measurements, and `label` names it in errors and profiles. Throws
  /// WrongResultError if a plan's outputs are wrong, InputError if a plan does not fit the mix, and
  /// UnsupportedError.
  void enter(std::size_t index, const Strategy& strategy, const std::string& label);

  /// Picks each strategy's best candidate, times, traces and diagnoses those, and fills in their
  /// measurements.
  void measure(Cache cache, std::span<Measurement> measurements) const;

 private:
  /// A verified plan. Strategies that come up with the same plan share one, and each counts its
  /// cost.
  struct Entry {
    Plan plan;
    ReadyPlan work;
    double seconds;
  };
  struct Contender {
    std::size_t index;
    std::string label;
    const Strategy* strategy;
    std::vector<Plan> plans{};
    std::vector<const Entry*> entries{};  // One for each of the first plans.
    double seconds = 0;
  };
  struct Finalist {
    const Contender* contender;
    Plan plan;
    ReadyPlan work;
    std::function<Sample()> source;
  };

  [[nodiscard]] Problem problem() const;
  [[nodiscard]] ReadyPlan ready(const Plan& plan) const;
  [[nodiscard]] ReadyPlan verified(const Plan& plan) const;
  const Entry& entry_for(const Plan& plan);
  Finalist tune(const Contender& contender, Timer& timer, Measurement& measurement) const;
  void search_near_winner(Finalist& finalist, Timer& timer, double max_seconds) const;
  void trace(const Finalist& finalist, Timer& timer, Measurement& measurement) const;
  /// Traces and diagnoses each.
  void look_inside(std::span<const Finalist> finalists, const MeasurementContext& context,
                   std::span<Measurement> measurements) const;
  void follow_up(std::span<const Finalist> finalists, const MeasurementContext& context,
                 std::span<Measurement> measurements) const;

  const Fuser& fuser_;
  const DeviceSpec& device_;
  const Settings& settings_;
  Dependencies dependencies_;
  Stream stream_ = make_stream();
  MixMemory memory_;
  Verifier verifier_;
  Tracer tracer_;
  std::vector<TaskTiming> timings_;
  double timing_seconds_ = 0;
  std::deque<Entry> entries_;
  std::deque<Entry> ready_made_;  // Never shared.
  std::vector<Contender> contenders_;
};

}  // namespace fatkernel
