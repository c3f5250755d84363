// Many kernels each give one number. Should the host fetch each as it comes, or all at the end?
// These rows join host_waits.
#include <fmt/core.h>

#include "bench/study.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t results = 200;
constexpr std::size_t dot_size = 4096;  // One block, so that the sum has one order.

/// All the kernels, and then the copy of each one's result.
void add_dots(MixBuilder& builder, const DeviceSpec& /*device*/) {
  const Range a = builder.input("a", results * dot_size);
  const Range b = builder.input("b", dot_size);
  const Range totals = builder.output("totals", results);
  builder.mix.buffers[totals.buffer].init = {Init::Kind::constant, 0};
  const Range host = builder.output("host", results, Space::pinned);
  for (std::size_t i = 0; i < results; ++i) {
    builder.add(
        dot_task(fmt::format("dot[{}]", i), a.part(i, results), b, totals.part(i, results)));
  }
  for (std::size_t i = 0; i < results; ++i) {
    builder.copy(totals.part(i, results), host.part(i, results));
  }
}

Plan copy_each(bool blocking) {
  Plan plan{blocking ? "the host waits for each copy" : "the host waits once", {}};
  for (TaskId dot = 0; dot < results; ++dot) {
    plan.steps.push_back({.tasks = {dot}});
    plan.steps.push_back({.tasks = {results + dot}, .blocking = blocking});
  }
  return plan;
}

/// With nothing between them, the kernels can also be fused.
Plan copy_once(bool fat) {
  Plan plan{fat ? "one launch, one copy" : "one copy", {}};
  const std::size_t per_launch = fat ? results : 1;
  for (TaskId dot = 0; dot < results; dot += per_launch) {
    plan.steps.push_back({.tasks = task_run(dot, per_launch)});
  }
  plan.steps.push_back({.tasks = task_run(results, results)});
  return plan;
}

}  // namespace

std::vector<Experiment> collect_results_study() {
  return {study_point("host_waits", "results200", "", add_dots,
                      {one_plan("blocking_copies", [](const Problem&) { return copy_each(true); }),
                       one_plan("async_copies", [](const Problem&) { return copy_each(false); }),
                       one_plan("one_copy", [](const Problem&) { return copy_once(false); }),
                       one_plan("fat_one_copy", [](const Problem&) { return copy_once(true); })})};
}

}  // namespace fatkernel::bench
