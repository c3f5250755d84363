// The memory that a program has at present.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <vector>

#include "harness/record/calls.hpp"

namespace fatkernel::record {

class AddressSpace {
 public:
  /// It takes the place of any that it overlaps, unless it is just that one.
  const Mapping& add(Mapping mapping);
  void remove(const AddressRange& range);

  [[nodiscard]] std::vector<Mapping> overlapping(const AddressRange& range) const;
  /// Null if none holds the address.
  [[nodiscard]] const Mapping* holding(std::uintptr_t address) const;
  /// The same, but a pointer just past the end counts too. It is quick for what is no address.
  [[nodiscard]] const Mapping* pointed_to(std::uint64_t word) const {
    if (word >> 32 >= has_window_.size() || !has_window_[word >> 32]) return nullptr;
    const Mapping* const found = holding(word);
    return found != nullptr ? found : holding(word - 1);
  }

 private:
  std::map<std::uintptr_t, Mapping> by_end_;
  std::bitset<1 << 17> has_window_;  // For each 4 GiB, whether any mapping ever lay there.
  std::uint64_t count_ = 0;
};

}  // namespace fatkernel::record
