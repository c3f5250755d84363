// Which words of a buffer are pointers. Memory has no types, and numbers can look like an address:
// the indices 32,529 and 32,530 side by side are 0x7f12'0000'7f11.
#pragma once

#include <cstddef>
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

}  // namespace fatkernel::record
