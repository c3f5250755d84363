#include "harness/record/pointer_scan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <set>
#include <tuple>

namespace fatkernel::record {
namespace {

// A window is 4 GiB of addresses, or one value of a word's upper half. A decoy is a mapping that is
// imagined in another window. Hits are numbers if 4 of 4,096 decoys get as many, so about one group
// of numbers in a thousand passes for pointers.
constexpr std::uint64_t decoys_each_way = 2048;
constexpr std::ptrdiff_t most_decoys_as_good = 3;

constexpr std::uint32_t small_integers = 1 << 16;

/// Hits are judged in groups of like addresses, so that the pointers in a pool do not share the
/// fate of the indices beside them.
using HitGroup = std::tuple<const Mapping*, std::uint64_t, int, int>;

HitGroup group_of(const Mapping& target, std::uint64_t address) {
  const bool is_edge = address == target.range.begin || address == target.range.end;
  const int roundness = is_edge ? 2 : static_cast<int>(address % 16 == 0);
  const std::uint32_t size = std::max(static_cast<std::uint32_t>(address), small_integers - 1);
  return {&target, address >> 32, std::bit_width(size), roundness};
}

template <class Visit>
void for_each_word(const Bytes& bytes, Visit visit) {
  for (std::size_t at = 0; at + sizeof(std::uint64_t) <= bytes.size();
       at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    visit(at, word);
  }
}

struct HitCounts {
  std::size_t real = 0;
  std::map<std::uint64_t, std::size_t> decoys;  // By window.

  [[nodiscard]] bool is_chance() const {
    return std::ranges::count_if(decoys, [&](const auto& decoy) { return decoy.second >= real; }) >
           most_decoys_as_good;
  }
};

}  // namespace

std::vector<FoundPointer> find_pointers(const Bytes& bytes, const AddressSpace& space) {
  std::vector<FoundPointer> found;
  std::map<HitGroup, HitCounts> groups;
  std::set<std::uint64_t> windows;
  for_each_word(bytes, [&](std::size_t at, std::uint64_t word) {
    const Mapping* const target = space.pointed_to(word);
    if (target == nullptr) return;
    found.push_back({at, target, word - target->range.begin});
    ++groups[group_of(*target, word)].real;
    windows.insert(word >> 32);
  });
  if (found.empty()) return found;

  for_each_word(bytes, [&](std::size_t /*at*/, std::uint64_t word) {
    const std::uint64_t own = word >> 32;
    auto window = windows.lower_bound(own - std::min(own, decoys_each_way));
    if (window == windows.end() || *window > own + decoys_each_way) return;
    if (space.pointed_to(word) != nullptr) return;
    for (; window != windows.end() && *window <= own + decoys_each_way; ++window) {
      const std::uint64_t moved = (*window << 32) | static_cast<std::uint32_t>(word);
      const Mapping* const target = space.pointed_to(moved);
      const auto group = target != nullptr ? groups.find(group_of(*target, moved)) : groups.end();
      if (group != groups.end()) ++group->second.decoys[own];
    }
  });
  std::erase_if(groups, [](const auto& group) { return group.second.is_chance(); });
  std::erase_if(found, [&](const FoundPointer& hit) {
    return !groups.contains(group_of(*hit.target, hit.target->range.begin + hit.offset));
  });
  return found;
}

bool is_scalar_and_padding(std::uint64_t word, const Mapping& target) {
  if (word == target.range.begin || word == target.range.end) return false;
  const auto low = static_cast<std::uint32_t>(word);
  if (std::abs(std::bit_cast<float>(low)) == 1) return true;
  if (low > 0U - 256) return true;  // A small negative integer.
  // What starts right at a window may be a pool of small slices.
  const bool may_be_slice = target.range.begin >> 32 == word >> 32 && low >= 256;
  return low < small_integers && !may_be_slice;
}

}  // namespace fatkernel::record
