// Holds a footprint against the accesses that a launch really made.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/model/footprint.hpp"

namespace fatkernel::test {

/// Instrumented kernels write these, so the layout is fixed.
struct alignas(16) RealAccess {
  std::uint64_t address = 0;
  std::uint32_t block = 0;
  std::uint16_t bytes = 0;
  std::uint16_t writes = 0;
};

inline bool is_exact(const Footprint& footprint) {
  return !footprint.reads_elsewhere && !footprint.writes_elsewhere &&
         std::ranges::all_of(footprint.patterns, &Footprint::Pattern::is_sure);
}

/// The first of `inner` that sticks out of `outer`, or null. Both must be joined.
inline const ByteSpan* first_outside(const ByteSpans& inner, const ByteSpans& outer) {
  auto around = outer.begin();
  for (const ByteSpan& span : inner) {
    while (around != outer.end() && around->end < span.end) ++around;
    if (around == outer.end() || around->begin > span.begin) return &span;
  }
  return nullptr;
}

/// Empty if each access lies in its block's patterns and in the launch's uses, and if all that the
/// footprint calls sure took place.
inline std::string first_mismatch(const Footprint& footprint, Extent grid,
                                  std::span<const std::uint64_t> pointers,
                                  std::span<const RealAccess> accesses) {
  struct Bytes {
    ByteSpans real, possible, sure;
  };
  const auto add = [](ByteSpans& to, std::span<const ByteSpan> spans, std::int64_t shift) {
    for (const auto [begin, end] : spans) to.push_back({begin + shift, end + shift});
  };
  for (const bool writes : {false, true}) {
    std::vector<Bytes> blocks(grid.volume());
    for (const RealAccess& access : accesses) {
      const auto begin = static_cast<std::int64_t>(access.address);
      if ((access.writes != 0) == writes)
        blocks.at(access.block).real.push_back({begin, begin + access.bytes});
    }
    for (const Footprint::Pattern& pattern : footprint.patterns) {
      if (pattern.writes != writes) continue;
      for_each_block(pattern, grid, [&](std::size_t block, std::int64_t shift) {
        shift += pointers[pattern.pointer];
        add(blocks.at(block).possible, pattern.spans, shift);
        if (pattern.is_sure) add(blocks[block].sure, pattern.spans, shift);
      });
    }
    ByteSpans used;
    for (const Footprint::Use& use : footprint.uses) {
      if (use.writes == writes) add(used, use.spans, pointers[use.pointer]);
    }
    join_spans(used);
    const bool is_bounded = !(writes ? footprint.writes_elsewhere : footprint.reads_elsewhere);
    for (std::size_t block = 0; auto& [real, possible, sure] : blocks) {
      for (ByteSpans* spans : {&real, &possible, &sure}) join_spans(*spans);
      for (const auto& [span, fault] :
           {std::pair(is_bounded ? first_outside(real, possible) : nullptr, "the patterns miss"),
            std::pair(first_outside(possible, used), "the uses miss"),
            std::pair(first_outside(sure, real), "the patterns make up")}) {
        if (span == nullptr) continue;
        std::string text =
            fmt::format("{} some of block {}'s {} of {} bytes at {:#x}; pointers:", fault, block,
                        writes ? "write" : "read", span->end - span->begin, span->begin);
        for (const std::uint64_t pointer : pointers) text += fmt::format(" {:#x}", pointer);
        return text;
      }
      ++block;
    }
  }
  return "";
}

}  // namespace fatkernel::test
