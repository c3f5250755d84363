#include "harness/record/address_space.hpp"

namespace fatkernel::record {

const Mapping& AddressSpace::add(Mapping mapping) {
  const AddressRange range = mapping.range;
  const Mapping* const same = holding(range.begin);
  if (same != nullptr && same->range == range && same->kind == mapping.kind) return *same;
  remove(range);
  for (std::size_t window = range.begin >> 32;
       window <= range.end >> 32 && window < has_window_.size(); ++window) {
    has_window_.set(window);
  }
  mapping.id = ++count_;
  return by_end_[range.end] = mapping;
}

void AddressSpace::remove(const AddressRange& range) {
  for (const Mapping& mapping : overlapping(range)) by_end_.erase(mapping.range.end);
}

std::vector<Mapping> AddressSpace::overlapping(const AddressRange& range) const {
  std::vector<Mapping> found;
  for (auto next = by_end_.upper_bound(range.begin);
       next != by_end_.end() && next->second.range.overlaps(range); ++next) {
    found.push_back(next->second);
  }
  return found;
}

const Mapping* AddressSpace::holding(std::uintptr_t address) const {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.range.begin <= address ? &found->second : nullptr;
}

}  // namespace fatkernel::record
