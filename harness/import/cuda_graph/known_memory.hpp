// What a graph's pointers point into, and what its owner has promised about that.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/import/cuda_graph/snapshot.hpp"

namespace fatkernel {

using FindAllocation = std::function<std::optional<Allocation>(std::uintptr_t address)>;

class KnownMemory {
 public:
  struct Area {
    AddressRange range{};
    bool is_promised = false;  ///< Kernels that get a pointer into it stay within it.
    bool on_host = false;
    bool is_named = false;
  };

  /// Throws InputError, naming the buffer, if one of the options' cannot be right.
  KnownMemory(const GraphOptions& options, FindAllocation find_allocation);

  /// The named buffers, in the given order, as borrowed ones.
  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
  [[nodiscard]] bool has_promises() const { return vouched_ || !buffers_.empty(); }

  /// The named buffer that holds `address`, or else the allocation.
  [[nodiscard]] std::optional<Area> area_at(std::uintptr_t address) const;
  [[nodiscard]] std::vector<BufferId> buffers_in(const AddressRange& range) const;
  /// Whether named buffers hold all of it.
  [[nodiscard]] bool is_named(const AddressRange& range) const;

 private:
  [[nodiscard]] AddressRange range_of(BufferId id) const;
  [[nodiscard]] Buffer borrow(const NamedBuffer& named, std::size_t place) const;

  FindAllocation find_allocation_;
  bool vouched_;
  std::vector<Buffer> buffers_;
  std::map<std::uintptr_t, BufferId> by_end_;
};

}  // namespace fatkernel
