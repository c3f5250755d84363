// How long a CUDA graph takes, modelled from its kernels' PTX and arguments alone. The planner's
// cost model ranks plans that are then timed. This one decides without a timing, so it also says
// how wrong it may be.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Of one task or launch.
struct Estimate {
  double alone_us = 0;  ///< With the GPU to itself.
  double work_us = 0;   ///< For which it would hold all of its engine, were it spread evenly.
  double block_us = 0;  ///< Of a block that has an SM to itself.
  double sm_us = 0;     ///< For which one block keeps its SM's pipelines busy.
  bool is_known = false;
  Engine engine = Engine::sms;  ///< Of a task, if it runs as given.
  double factor = 1;            ///< By which a scenario has scaled all its times but `sm_us`.

  /// Whether its blocks do not slow each other if they all land on few SMs.
  [[nodiscard]] bool is_light() const { return sm_us < 0.1; }
};

std::vector<Estimate> estimate_tasks(const GraphMix& graph, const TaskAnalysis& analysis);

/// Lengths that the tasks may really have. In the first, all are as estimated, and those that are
/// not known are short. In the others, each kernel's estimate is off by a factor of its own, and
/// the unknown ones are short or long.
std::vector<std::vector<Estimate>> scenarios_for(const std::vector<Estimate>& estimates,
                                                 const TaskAnalysis& analysis);

/// The time of a plan that is replayed as a graph, and whose steps have no work queue.
double graph_us(const TaskAnalysis& analysis, const Plan& plan,
                const std::vector<Estimate>& estimates);

}  // namespace fatkernel
