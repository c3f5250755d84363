// Where a recording's buffers lie: at made-up addresses for the analysis, and in the buffers of a
// replay.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/record/recording.hpp"

namespace fatkernel::record {

/// Allocations that were neighbours stay so. A pointer to the start of the second may then be meant
/// as the end of the first, and where that cannot be ruled out a replay makes one buffer of both.
class Layout {
 public:
  /// The memory must outlive it.
  explicit Layout(const std::vector<Memory>& memory);

  [[nodiscard]] std::uintptr_t address_of(const Address& address) const {
    return addresses_[address.buffer] + address.offset_bytes;
  }
  [[nodiscard]] AddressRange range_of(BufferId id) const {
    return {addresses_[id], addresses_[id] + memory_[id].buffer.size};
  }
  /// The buffer that ends where this one starts.
  [[nodiscard]] std::optional<BufferId> before(BufferId id) const { return before_[id]; }

  void join_to_the_one_before(BufferId id) { is_joined_[id] = before_[id].has_value(); }

  /// The buffers of a replay. Without `has_pointers`, their contents stay just as they were saved.
  std::vector<Buffer> make_buffers(bool has_pointers);
  /// Among those.
  [[nodiscard]] Address place_of(const Address& address) const {
    const Address& start = places_[address.buffer];
    return {start.buffer, start.offset_bytes + address.offset_bytes};
  }

 private:
  [[nodiscard]] Init join_contents(const std::vector<BufferId>& parts, bool is_final,
                                   bool has_pointers) const;

  const std::vector<Memory>& memory_;
  std::vector<std::optional<BufferId>> before_;
  std::vector<BufferId> by_address_;
  std::vector<std::uintptr_t> addresses_;
  std::vector<bool> is_joined_;
  std::vector<Address> places_;
};

}  // namespace fatkernel::record
