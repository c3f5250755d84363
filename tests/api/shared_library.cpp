// It is enough that this builds: as C++17, and into a shared library.
#include <fatkernel/graph.hpp>

extern "C" bool would_change(cudaGraph_t graph, const float* input) {
  fatkernel::GraphOptions options;
  options.buffers = {{input, sizeof *input, "input"}};
  return fatkernel::optimize(graph, options).account().changed;
}
