#pragma once

#include <cuda_runtime_api.h>

namespace fatkernel {

/// If the graph has more than `most_loose_ends` nodes that nothing waits for, counting those of
/// child graphs, this adds an empty kernel after them all, and returns true. An empty node would
/// not do: CUDA removes it.
bool join_ends(cudaGraph_t graph);

}  // namespace fatkernel
