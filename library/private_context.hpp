// Plain launches on several streams slow a context's graphs for good (graph_launches_only.hpp). A
// context that exists only for one comparison takes that with it.
#pragma once

#include <memory>

#include <cuda.h>

#include "library/imported_graph.hpp"

namespace fatkernel {

struct DestroyContext {
  void operator()(CUcontext context) const;
};
/// It is the thread's current context while it lives, and the program's is again afterwards.
using PrivateContext = std::unique_ptr<CUctx_st, DestroyContext>;

/// Null if the graph's work needs the program's context, or if no other can be made or can reach
/// the buffers. Otherwise the graph's tasks are changed to run in the new context, and must be
/// destroyed before it.
PrivateContext move_to_private_context(ImportedGraph& imported);

}  // namespace fatkernel
