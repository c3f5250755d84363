// Which way of finding a block's task is fastest? Runs `fat` with each dispatch form.
#include "bench/study.hpp"

namespace fatkernel::bench {
namespace {

Strategy fat_with(const char* name, Dispatch dispatch) {
  const auto plan_with_dispatch = [dispatch](const Problem& problem) {
    std::vector<Plan> plans = plan_fat(problem);
    for (Plan& plan : plans) {
      for (Step& step : plan.steps) step.dispatch = dispatch;
    }
    return plans;
  };
  return {.name = name, .plan = plan_with_dispatch, .by_reference = true};
}

}  // namespace

std::vector<Experiment> dispatch_study() {
  // From few tasks to many, and from one wave of blocks to hundreds.
  return study_of(
      "dispatch", {"swarm3", "swarm48", "swarm256", "ct200", "skew", "regtax"},
      {fat_with("ladder", Dispatch::ladder), fat_with("range_search", Dispatch::range_search),
       fat_with("block_table", Dispatch::block_table), fat_with("automatic", Dispatch::automatic)});
}

}  // namespace fatkernel::bench
