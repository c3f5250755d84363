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

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] std::size_t bytes() const { return end - begin; }
  [[nodiscard]] bool overlaps(const AddressRange& other) const {
    return begin < other.end && other.begin < end;
  }
  friend bool operator==(const AddressRange&, const AddressRange&) = default;
};

struct GraphNode {
  enum class Kind : std::uint8_t { kernel, copy, memset, host_function, child_graph, event, empty };

  Kind kind = Kind::empty;
  std::vector<std::size_t> after{};
  /// Does what the node does, or under capture adds a node like it.
  LibraryCall as_given{};
  /// Why it must stay as it is and keep its place, as a phrase. Empty for a plain launch.
  std::string peculiarity{};
  bool needs_whole_gpu = false;  ///< It might not fit in a partition.

  std::size_t kernel = 0;  ///< An index into GraphSnapshot::kernels.
  KernelLaunch launch{};   ///< Its shape and arguments.

  /// Of a copy, and the second of a memset. Absent for a CUDA array.
  std::optional<AddressRange> source{};
  std::optional<AddressRange> destination{};
};

struct GraphSnapshot {
  std::vector<LoadedKernel> kernels{};  ///< One for each function, whatever its name.
  std::vector<GraphNode> nodes{};
};

/// Puts the nodes after those that they wait for, and otherwise in the given order. Empty nodes
/// leave only their edges, and each `after` ascends. Throws InputError for a cycle.
std::vector<GraphNode> in_running_order(std::vector<GraphNode> nodes);

}  // namespace fatkernel
