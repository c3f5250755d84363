// Which words of a buffer or of an argument are pointers. Memory has no types, and numbers can look
// like an address: the indices 32,529 and 32,530 side by side are 0x7f12'0000'7f11.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/record/address_space.hpp"

namespace fatkernel::record {

struct FoundPointer {
  std::size_t at = 0;
  const Mapping* target = nullptr;
  std::size_t offset = 0;  ///< In the target.
};

/// The aligned words that point into a mapping or just past it, in ascending order, less those that
/// chance explains. Numbers would hit the mapping about as often if it lay some multiple of 4 GiB
/// away, and pointers would not.
std::vector<FoundPointer> find_pointers(const Bytes& bytes, const AddressSpace& space);

/// Whether a word of a struct argument, which points into `target`, is more likely a 32-bit scalar
/// and padding. Padding often keeps the upper half of a pointer that was on the stack before.
bool is_scalar_and_padding(std::uint64_t word, const Mapping& target);

}  // namespace fatkernel::record
