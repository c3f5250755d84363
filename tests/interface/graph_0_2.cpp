// What version 0.2 added to fatkernel::fatkernel, in C++17. Every later version must compile it, so
// never edit it: a version that adds to the interface adds a file.
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <fatkernel/graph.hpp>

template <class... Errors>
constexpr bool are_errors = (std::is_base_of_v<fatkernel::Error, Errors> && ...);

static_assert(std::is_base_of_v<std::runtime_error, fatkernel::Error>);
static_assert(are_errors<fatkernel::CudaError, fatkernel::InputError, fatkernel::NoGpuError,
                         fatkernel::UnsupportedError>);

fatkernel::GraphOptions new_options(cudaStream_t stream, const float* data) {
  const std::vector<cudaGraphNode_t> nodes = fatkernel::captured_nodes(stream, [] {});
  fatkernel::MemoryRange range;
  range.data = data;
  range.bytes = 64;
  fatkernel::Declaration declaration;
  declaration.nodes = nodes;
  declaration.reads = {range};
  declaration.writes = {{data, 64}};
  declaration.workspace = {};

  fatkernel::GraphOptions options;
  options.may_alter_process = true;
  options.declarations = {declaration, {nodes, {range}, {range}, {range}}};
  return options;
}

bool update_or_edit(const fatkernel::OptimizedGraph& result, cudaGraphExec_t instance,
                    cudaGraph_t graph) {
  std::string why_not;
  if (result.update(instance, graph) || result.update(instance, graph, why_not)) return true;
  fatkernel::optimize_in_place(graph);
  const fatkernel::Account account = fatkernel::optimize_in_place(graph, fatkernel::GraphOptions());
  return account.changed;
}
