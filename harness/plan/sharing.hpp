// Changes that help launches which run at the same time to share the SMs well. Each returns whether
// it found anything to change.
#pragma once

#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Gives the steps with by far the longest blocks the highest priority.
bool favour_long_blocks(std::vector<Step>& steps, const TaskAnalysis& analysis);

/// Pads the shared memory of those steps, if they have no more blocks than there are SMs, so that
/// two of their blocks cannot land on one SM. With `exclusive`, no other block can join them
/// either.
bool spread_long_blocks(std::vector<Step>& steps, const TaskAnalysis& analysis, bool exclusive);

/// Gives all kernels one carve-out. An SM changes its carve-out only when it is empty, so a kernel
/// that needs more shared memory than the running one left room for would otherwise have to wait.
bool align_carve_outs(std::vector<Step>& steps, const TaskAnalysis& analysis);

/// Finds a long memory-bound step next to an independent, long compute-bound one. The first becomes
/// `blocks_per_sm` resident blocks for each SM, and goes ahead, so the second fills the room left.
bool pair_memory_with_compute(std::vector<Step>& steps, const TaskAnalysis& analysis,
                              double blocks_per_sm);

/// Finds the same pairs, and holds the memory-bound steps to a green context with `scale` times the
/// SMs that should let them end with the others. A saturated memory slows every block on the GPU,
/// and this keeps it from saturating. It sets the lanes.
bool confine_memory_work(Plan& plan, const TaskAnalysis& analysis, double scale);

/// Coarsens the grids that have many short blocks, to about this many waves over the GPU. Such
/// blocks spend much of their time in being started and finding their work. With `prefetch`, each
/// turn fetches the next one's inputs.
bool coarsen(std::vector<Step>& steps, const TaskAnalysis& analysis, double waves, bool prefetch);

/// Lets the steps whose blocks wait prefetch their inputs.
bool prefetch_while_waiting(std::vector<Step>& steps, const TaskAnalysis& analysis);

}  // namespace fatkernel
