// What each of a program's graph instances runs. An instance cannot be read, and its graph may be
// gone by its launch, so the graph is read when it is instantiated and the updates are followed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

#include <cuda.h>

#include "harness/record/calls.hpp"

namespace fatkernel::recorder {

/// What cannot be read becomes the instance's obstacle.
class GraphInstances {
 public:
  void add(CUgraphExec instance, CUgraph graph);
  void update(CUgraphExec instance, CUgraph graph);
  void remove(CUgraphExec instance) { instances_.erase(instance); }

  void set(CUgraphExec instance, CUgraphNode node, const CUgraphNodeParams& parameters);
  void set_enabled(CUgraphExec instance, CUgraphNode node, bool is_enabled);

  /// The same for instances with the same kernels, since a program may make one for each step.
  [[nodiscard]] std::uint64_t signature_of(CUgraphExec instance) const;
  [[nodiscard]] record::Work work_of(CUgraphExec instance) const;

 private:
  struct Instance {
    record::Work work{};
    std::map<CUgraphNode, std::size_t> operations{};
    std::set<std::size_t> disabled{};
    std::map<std::size_t, CUevent> events{};  // That those operations record.
    std::uint64_t signature = 7;
  };

  static void read(CUgraph graph, std::size_t entry, std::size_t exit, Instance& into);
  static void read_node(CUgraphNode node, Instance& into);

  std::map<CUgraphExec, Instance> instances_;
};

/// For GraphInstances::set, from what the calls for one kind of node take.
CUgraphNodeParams blank_node(CUgraphNodeType type);
CUgraphNodeParams node_parameters(const CUDA_KERNEL_NODE_PARAMS& kernel);
CUgraphNodeParams node_parameters(CUevent recorded);
CUgraphNodeParams node_parameters(const CUDA_MEMCPY3D& copy);
CUgraphNodeParams node_parameters(const CUDA_MEMSET_NODE_PARAMS& memset);

}  // namespace fatkernel::recorder
