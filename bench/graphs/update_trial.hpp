#pragma once

#include "bench/graphs/graph_verifier.hpp"
#include "examples/graphs/program.hpp"

namespace fatkernel::bench {

/// Medians of the host's time for one update, divided by the nodes of the program's graph.
struct UpdateTimes {
  double optimized_us_per_node;  ///< Of `update`, on an instance of the optimized graph.
  double plain_us_per_node;      ///< Of cudaGraphExecUpdate, on one of the program's own graph.
};

/// Optimizes the program's first step, and updates an instance of it to each later step. Throws
/// WrongResultError if an update is refused, or if the instance then differs from its step's graph.
/// `original` holds the buffers' first values.
UpdateTimes run_update_trial(const examples::Program& program, const GraphOptions& options,
                             const GraphVerifier& original, cudaStream_t stream);

}  // namespace fatkernel::bench
