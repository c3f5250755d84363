#include "harness/plan/strategy.hpp"

#include <algorithm>
#include <stdexcept>

// Declares `plan_<name>`, which another file defines, and appends the strategy to `list`.
#define ADD(name)                                               \
  extern std::vector<Plan> plan_##name(const Problem& problem); \
  list.emplace_back(#name, plan_##name)

namespace fatkernel {

const std::vector<Strategy>& fixed_strategies() {
  static const std::vector<Strategy> fixed = [] {
    std::vector<Strategy> list;
    ADD(serial);
    ADD(streams);
    ADD(graph);
    ADD(fat).by_reference = true;
    ADD(persistent).by_reference = true;
    ADD(partitioned).obstacle = obstacle_to_partitions;
    return list;
  }();
  return fixed;
}

const std::vector<Strategy>& strategies() {
  static const std::vector<Strategy> all = [] {
    std::vector<Strategy> list = fixed_strategies();
    list.push_back({.name = "auto", .plan = plan_auto, .explains = true, .searches_locally = true});
    return list;
  }();
  return all;
}

std::vector<Strategy> strategies_named(const std::vector<std::string>& names) {
  std::vector<Strategy> chosen;
  for (const std::string& name : names) {
    const auto strategy = std::ranges::find(strategies(), name, &Strategy::name);
    if (strategy == strategies().end()) throw std::logic_error("there is no strategy " + name);
    chosen.push_back(*strategy);
  }
  return chosen;
}

}  // namespace fatkernel

#undef ADD
