// A strategy is a pure function from a problem to candidate plans. The tuner keeps the fastest.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "harness/model/dependencies.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/fusion_costs.hpp"
#include "harness/model/mix.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

inline constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

struct Problem {
  const Mix& mix;
  const Dependencies& dependencies;
  const DeviceSpec& device;
  const FusionCosts& costs;
  std::size_t max_streams = no_limit;
};

struct Strategy {
  std::string name;
  std::function<std::vector<Plan>(const Problem&)> plan;  ///< Returns at least one.
};

/// The strategy that defines speed-ups.
inline constexpr const char* baseline_strategy = "serial";

/// Every strategy, in the order of the tables.
const std::vector<Strategy>& strategies();

/// One stream.
std::vector<Plan> plan_serial(const Problem& problem);
/// A stream for each independent task or chain, up to `max_streams`.
std::vector<Plan> plan_streams(const Problem& problem);
/// CUDA graphs of the unfused launches with 1, 8, 32 and all branches.
std::vector<Plan> plan_graph(const Problem& problem);
/// One fat launch per dependency level, in the given order. Several launches are offered both on
/// one stream and as a graph.
std::vector<Plan> plan_fat(const Problem& problem);

}  // namespace fatkernel
