#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel {

/// Takes addresses in a graph's own allocations to those in another graph's.
struct AddressMap {
  std::vector<AddressRange> from{};  ///< Ascending, and with gaps between them.
  std::vector<std::uintptr_t> to{};  ///< Where each starts instead.

  /// The end of a range moves with it, and any other address stays.
  [[nodiscard]] std::uintptr_t operator()(std::uintptr_t address) const {
    const auto range = std::ranges::lower_bound(from, address, {}, &AddressRange::end);
    if (range == from.end() || address < range->begin) return address;
    return to[range - from.begin()] + (address - range->begin);
  }
  [[nodiscard]] AddressRange operator()(const AddressRange& range) const {
    const std::uintptr_t begin = (*this)(range.begin);
    return {begin, begin + range.bytes()};
  }

  /// Takes each aligned eight bytes of a kernel's arguments for an address.
  void move_arguments(std::span<std::byte> arguments) const {
    std::uintptr_t word = 0;
    for (std::size_t at = 0; !from.empty() && at + sizeof word <= arguments.size();
         at += sizeof word) {
      std::memcpy(&word, &arguments[at], sizeof word);
      word = (*this)(word);
      std::memcpy(&arguments[at], &word, sizeof word);
    }
  }
};

}  // namespace fatkernel
