#include "harness/plan/strategy.hpp"

namespace fatkernel {

const std::vector<Strategy>& strategies() {
  static const std::vector<Strategy> all = {
      {baseline_strategy, plan_serial},
      {"streams", plan_streams},
      {"graph", plan_graph},
      {"fat", plan_fat},
  };
  return all;
}

}  // namespace fatkernel
