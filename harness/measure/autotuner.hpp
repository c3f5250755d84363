// One mix on the GPU, with its right answer and the strategies that compete on it.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/measure/comparison.hpp"
#include "harness/measure/testbed.hpp"
#include "harness/measure/timer.hpp"
#include "harness/measure/tracer.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/plan/task_analysis.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel {

struct CarveOutTrial;
struct Entrant;
struct Race;

class Autotuner {
 public:
  /// Establishes the right answer and times each task alone. The arguments must outlive it.
  Autotuner(const Mix& mix, const DeviceCode& code, const DeviceSpec& device,
            const Settings& settings);

  /// Plans, checks and verifies a strategy's candidates. It must outlive the autotuner. `index` is
  /// its place among the measurements, and `label` names it in errors and profiles. Throws
  /// WrongResultError if a plan's outputs are wrong, InputError if a plan does not fit the mix, and
  /// UnsupportedError if the driver cannot run one. Returns the strategy's obstacle, if it has one.
  [[nodiscard]] std::string enter(std::size_t index, const Strategy& strategy,
                                  const std::string& label);

 private:
  friend class Round;

  /// Strategies that come up with the same plan share one, and each counts its cost.
  struct VerifiedPlan {
    Plan plan;
    const DeviceCode* code;
    ReadyPlan work;
    double seconds;
  };

  struct Entry {
    std::size_t index;
    std::string label;
    const Strategy* strategy;
    const DeviceCode* code;
    std::vector<Plan> plans{};
    std::vector<const VerifiedPlan*> candidates{};  // One for each of the first plans.
    double seconds = 0;
  };

  [[nodiscard]] Problem problem(const DeviceCode& code) const;
  [[nodiscard]] ReadyPlan ready(const Plan& plan, const MixMemory& memory,
                                const DeviceCode& code) const;
  [[nodiscard]] ReadyPlan verified(const Plan& plan, const DeviceCode& code,
                                   bool is_given = false) const;
  const VerifiedPlan& verify_once(const Plan& plan, const DeviceCode& code, bool is_given);

  const DeviceCode& code_;
  const DeviceSpec& device_;
  const Settings& settings_;
  Dependencies dependencies_;
  Stream stream_ = make_stream();
  MixMemory memory_;
  Verifier verifier_;
  std::vector<TaskTiming> timings_;
  double timing_seconds_ = 0;
  std::deque<VerifiedPlan> verified_;
  std::vector<Entry> entries_;
};

/// What a mix is measured with.
struct MeasurementContext {
  const MixMemory& memory;
  const DeviceCode& code;
  const Verifier& verifier;
  Timer& timer;  ///< For the mix's own context, as is the stream.
  Testbed& testbed;
  cudaStream_t stream;
  const StoppingRule& stopping;
};

/// Each strategy's fastest candidate in one cache state.
class Round {
 public:
  struct Winner {
    std::string label;
    const DeviceCode* code;
    Plan plan;
    Testbed::SetUps set_ups;
    SampleSource source;  ///< Of the runs that are reported.
    Measurement* measurement;
    bool is_traceable = true;  ///< Its plan has the launches that were timed.
  };

  /// Races the candidates. The other functions fill in the winners' measurements.
  Round(const Autotuner& autotuner, Cache cache, std::span<Measurement> measurements);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  [[nodiscard]] const MeasurementContext& context() const { return context_; }
  [[nodiscard]] std::vector<Winner>& winners() { return winners_; }

  /// Times the winners in turns with `others`, and returns each repetition's samples of those.
  [[nodiscard]] std::vector<std::vector<Samples>> time(std::span<const SampleSource> others);
  /// Traces and diagnoses the winners, if the settings ask for that.
  void diagnose();
  void measure();

 private:
  Winner tune(const Autotuner::Entry& entry, Measurement& measurement);
  [[nodiscard]] Testbed::SetUps set_up(const Plan& plan, const DeviceCode& code, std::size_t count);
  [[nodiscard]] Entrant search_near(const Plan& plan, const DeviceCode& code,
                                    const SampleSource& source, double max_seconds);
  void run_off(const Autotuner::Entry& entry, Race& race);
  void time_free_runs();
  [[nodiscard]] CarveOutTrial try_one_carve_out(const Winner& winner, const TaskAnalysis& analysis);
  void trace(const Winner& winner);
  void find_limits(const Winner& winner, const TaskAnalysis& analysis);

  const Autotuner& autotuner_;
  Cache cache_;
  Timer timer_;
  Testbed testbed_;
  MeasurementContext context_;
  std::vector<Winner> winners_;
};

}  // namespace fatkernel
