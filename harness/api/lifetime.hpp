#pragma once

#include <memory>

#include "harness/runtime/handles.hpp"

namespace fatkernel {

/// Keeps `resources` for as long as the graph, or any clone, parent or instance of it, may run.
/// CUDA says when that is over from a thread that may not call it. So they are freed later: by the
/// next call of this function, or when one of its results goes.
///
/// The user object that does this slows each run by about 1 µs for every node that the graph ends
/// in. It also makes driver 580 lose 208 bytes of heap for each instance that is ever launched.
std::shared_ptr<CUgraph_st> bind_to_graph(Graph graph, std::shared_ptr<const void> resources);

}  // namespace fatkernel
