// A strategy is a pure function from a problem to candidate plans. The tuner keeps the fastest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/model/dependencies.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/mix.hpp"
#include "harness/model/plan.hpp"
#include "harness/model/trace.hpp"

namespace fatkernel {

inline constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

/// The time to make short: the GPU's alone, or the host's until the work is done.
enum class Objective : std::uint8_t { gpu, wall };

/// SMs for the tasks that have one of these names, or run a kernel that has.
struct PartitionRequest {
  std::vector<std::string> names;
  std::size_t sms = 0;

  [[nodiscard]] bool takes(const Task& task) const;
};

/// What the user has asked of the strategies.
struct PlannerOptions {
  std::size_t max_streams = no_limit;
  std::vector<PartitionRequest> partitions{};
  Objective objective = Objective::gpu;
  /// How long a strategy's candidates may be tried for. With 0, `auto` trusts its cost model.
  double tune_seconds = 1.5;
};

struct Problem {
  const Mix& mix;
  const Dependencies& dependencies;
  const DeviceSpec& device;
  const FusionCosts& costs;
  PlannerOptions planner{};
  /// One per task, as measured. If there are none, they are modelled from each task's Demand.
  std::span<const TaskTiming> timings{};
};

struct Strategy {
  std::string name;
  /// Returns at least one plan.
  std::function<std::vector<Plan>(const Problem&)> plan;
  bool explains = false;          ///< Whether the plan that wins gets an explanation and is saved.
  bool searches_locally = false;  ///< Whether the tuner may go on to mutate that plan.
  bool by_reference = false;      ///< Whether the installed headers run it, where they can.
  /// Its plans have the order that a program ran the tasks in. They are verified but not checked,
  /// since the checker wants each edge to be kept directly.
  bool is_given = false;
  /// If set, it says why the strategy cannot run a problem, or else nothing.
  std::function<std::string(const Problem&)> obstacle{};

  [[nodiscard]] std::string obstacle_to(const Problem& problem) const {
    return obstacle ? obstacle(problem) : "";
  }
};

/// The strategy that defines speed-ups.
inline constexpr const char* baseline_strategy = "serial";

/// The strategies that follow one rule whatever the mix.
const std::vector<Strategy>& fixed_strategies();
/// Those and then `auto`, in the order of the tables.
const std::vector<Strategy>& strategies();
/// The strategies with these names, which must exist.
std::vector<Strategy> strategies_named(const std::vector<std::string>& names);

// The strategies that other code calls by name.

/// One stream.
std::vector<Plan> plan_serial(const Problem& problem);
/// A stream for each independent task or chain, up to `max_streams`.
std::vector<Plan> plan_streams(const Problem& problem);
/// CUDA graphs of the unfused launches with 1, 8, 32 and all branches.
std::vector<Plan> plan_graph(const Problem& problem);
/// One fat launch per dependency level, in the given order. Several launches are offered both on
/// one stream and as a graph.
std::vector<Plan> plan_fat(const Problem& problem);
/// Resident blocks that drain a queue, level by level. What cannot share a queue runs between them.
std::vector<Plan> plan_persistent(const Problem& problem);
/// Streams on green contexts: those that the user asked for, and one for the other tasks. If none
/// were asked for, the tasks are split in two and the SMs shared out by their work.
std::vector<Plan> plan_partitioned(const Problem& problem);
std::string obstacle_to_partitions(const Problem& problem);
/// Every fixed strategy's plans, and then the planner's own that its cost model rates best. With no
/// time for tuning, just the best of all those by the model.
std::vector<Plan> plan_auto(const Problem& problem);

}  // namespace fatkernel
