// What a graph's pointers point into, and what its owner has promised about that.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/model/mix.hpp"

namespace fatkernel {

using FindAllocation = std::function<std::optional<Allocation>(std::uintptr_t address)>;

/// Nothing that a GPU can reach lies below this.
inline constexpr std::uintptr_t lowest_address = std::uintptr_t{1} << 32;

class KnownMemory {
 public:
  enum class Owner : std::uint8_t { program, variable, graph };

  struct Area {
    AddressRange range{};
    bool is_promised = false;  ///< Kernels that get a pointer into it stay within it.
    bool on_host = false;
    bool is_named = false;
    bool is_local = false;  ///< As in Allocation.
    Owner owner = Owner::program;
    bool is_private = false;  ///< As in Allocation.
  };

  /// Throws InputError, naming the buffer, if one of the options' cannot be right. The temporaries
  /// count as named buffers too.
  KnownMemory(const GraphOptions& options, FindAllocation find_allocation,
              std::span<const MemoryRange> temporaries = {});

  /// A __device__ or __constant__ variable, or memory that the graph allocates.
  void add(const AddressRange& range, Owner owner);

  /// The named buffers, in the given order, as borrowed ones. They do not overlap: one that holds
  /// others is left with its first piece outside those, and its other pieces come last.
  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }

  [[nodiscard]] bool has_promises() const { return has_promises_; }

  /// The named buffer that a pointer counts for, or else the variable or allocation.
  [[nodiscard]] std::optional<Area> area_at(std::uintptr_t address) const;
  /// The variable or allocation, whatever is named.
  [[nodiscard]] std::optional<Area> allocation_at(std::uintptr_t address) const;
  [[nodiscard]] std::vector<BufferId> buffers_in(const AddressRange& range) const;
  /// The parts of the range that no named buffer holds.
  [[nodiscard]] std::vector<AddressRange> unnamed_parts(const AddressRange& range) const;
  /// Whether named buffers hold all of it.
  [[nodiscard]] bool is_named(const AddressRange& range) const;

 private:
  struct Piece {
    BufferId buffer;
    Area innermost;
  };

  [[nodiscard]] Buffer borrow(const NamedBuffer& named, std::size_t place, Area& area) const;
  void cut_into_pieces(const std::vector<Area>& areas);
  void add_piece(Buffer whole, BufferId place, const Area& area, const AddressRange& range);

  FindAllocation find_allocation_;
  bool vouched_;

  bool has_promises_;
  std::vector<Buffer> buffers_;
  std::map<std::uintptr_t, Piece> pieces_;  // By their ends.
  std::map<std::uintptr_t, Area> largest_;  // Of the named buffers that start at an address.
  std::map<std::uintptr_t, Area> added_;    // By their ends.
};

}  // namespace fatkernel
