// Plans, verifies, tunes, times and traces one mix under several strategies.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "harness/measure/sampling.hpp"
#include "harness/model/result.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel {

class ContextPool;
class Round;
struct RunFacts;

struct Settings {
  std::vector<Cache> caches = {Cache::warm};
  PlannerOptions planner{};
  std::size_t repetitions = 1;
  StoppingRule stopping{};
  /// How often each plan is set up for its reported time. The plans that keep to one stream or are
  /// graphs get a context of the pool each time. Without one, all run in the current context.
  std::size_t set_ups = 1;
  std::shared_ptr<ContextPool> contexts{};
  /// Whether a plan that the gate slows keeps its gated time, and is not timed in free runs
  /// instead.
  bool always_queued_ahead = false;
  bool traced = true;
  std::size_t guard_bytes = 0;  ///< On each side of each buffer.
  /// If set, it is told of each output that the serial run leaves all zero, NaN or untouched.
  std::function<void(const std::string& warning)> warn{};
  /// By a strategy's name: work that is verified and timed in place of its one plan. That plan must
  /// have the same launches and edges, since it is what gets traced, unless the work blocks the
  /// host.
  std::map<std::string, ReadyPlan> ready_made{};
  /// If set, it says why a plan must not run, or else nothing, and may overwrite the memory to find
  /// out. The tuner then does not search beyond the plans that it passed.
  std::function<std::string(const Plan&, const MixMemory&)> veto{};
  bool self_contained =
      false;                   ///< As in LoweringOptions, for the runs that are verified and timed.
  bool allows_spread = false;  ///< As in Verifier.
};

inline constexpr std::size_t usual_set_ups = 12;
inline constexpr std::size_t most_set_ups = 64;

/// For the programs and for fatkernel::compare: FATKERNEL_SET_UPS, or else the usual. Throws
/// InputError.
std::size_t default_set_ups();

inline constexpr const char* shared_context_note =
    "it had no context of its own, so launches on several streams may have slowed it";

inline constexpr const char* spread_note =
    "the work differs from itself between runs, so it was verified within that spread";

struct Measurement {
  Row row;                           ///< With the repetitions' samples pooled.
  std::vector<Times> repetitions{};  ///< Empty unless the row is ok.
  std::optional<Trace> trace{};
  std::shared_ptr<const RunFacts> facts{};  ///< What the diagnosis knew besides the trace.
  /// For a strategy that explains itself: the plan that won, and all that were considered.
  std::optional<Plan> plan{};
  std::vector<Candidate> candidates{};

  /// Makes the row ok, with these samples of each repetition.
  void accept(const std::vector<Samples>& series);
  /// Drops all that was measured.
  void reject(Status status, const std::string& reason);
};

/// For each source, its samples of each repetition.
std::vector<std::vector<Samples>> sample_repeatedly(
    std::span<const std::function<Sample()>> sources, const Settings& settings);

/// Returns one measurement per cache state and strategy, in that order. A strategy with a wrong
/// output gets the status `wrong` and no times. A mix that does not fit in the GPU's free memory is
/// `skipped`, with a note of how much it needs, and so is a strategy that the GPU lacks. Throws
/// CudaError for a fault, and InputError for a plan or partition that does not fit.
///
/// `measure` stands in for Round::measure, for a caller that times more than the winners.
std::vector<Measurement> compare(const std::string& name, const Mix& mix,
                                 std::span<const Strategy> strategies, const DeviceCode& code,
                                 const DeviceSpec& device, const Settings& settings,
                                 const std::function<void(Round&)>& measure = {});

/// The device memory that `compare` needs, short of small tables and the allocator's rounding.
std::size_t required_bytes(const Mix& mix, const DeviceSpec& device, const Settings& settings);

}  // namespace fatkernel
