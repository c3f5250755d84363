// A CUDA graph as plain data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/mix.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {

struct GraphNode {
  /// Its work, node and edges. A kernel has no name yet.
  Task task{};
  bool is_empty = false;
  /// Why it must stay as it is and keep its place, as a phrase. Empty for a plain launch.
  std::string peculiarity{};
  bool needs_whole_gpu = false;              ///< It might not fit in a partition.
  std::size_t kernel = 0;                    ///< An index into GraphSnapshot::kernels.
  std::optional<std::size_t> declaration{};  ///< An index into GraphSnapshot::declarations.
  bool may_use_allocations = false;  ///< It runs while one of the graph's own allocations lives.
  std::size_t position = 0;          ///< Among the nodes as they were read.
  std::string operator_name{};       ///< Of the framework's operator that made it, if one did.
  /// Its declaration is a framework's, which its footprint may narrow.
  bool is_declared_broadly = false;
};

/// The peculiarity of a node that a framework's recording has no account of.
inline constexpr const char* unvouched =
    "what it touches is not known, as for a collective, a custom operator or a raw launch";

/// As Declaration.
struct DeclaredAccesses {
  std::vector<AddressRange> reads{}, writes{}, workspace{};
};

struct GraphSnapshot {
  std::vector<LoadedKernel> kernels{};  ///< One for each function, whatever its name.
  std::vector<GraphNode> nodes{};
  std::vector<DeclaredAccesses> declarations{};
  std::vector<AddressRange> allocations{};  ///< The graph's own. Those that overlap count as one.
};

/// Sets `may_use_allocations` on the nodes that follow the first of these two and precede the
/// second.
void mark_lifetime(std::vector<GraphNode>& nodes, std::size_t allocation, std::size_t free);

/// Puts the nodes after those that they wait for, and otherwise in the given order. Empty nodes
/// leave only their edges, and each `after` ascends. Throws InputError for a cycle.
std::vector<GraphNode> in_running_order(std::vector<GraphNode> nodes);

}  // namespace fatkernel
