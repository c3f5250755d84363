// The bytes that a launch, and each of its blocks, may read and write.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "harness/model/edges.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel {

/// Bytes counted from a pointer.
struct ByteSpan {
  std::int64_t begin = 0, end = 0;

  [[nodiscard]] AddressRange from(std::uintptr_t pointer) const {
    return {pointer + begin, pointer + end};
  }
  friend auto operator<=>(const ByteSpan&, const ByteSpan&) = default;
};

/// Ascending and apart, once `join_spans` has run.
using ByteSpans = std::vector<ByteSpan>;

void join_spans(ByteSpans& spans);
/// Closes the narrowest gaps between joined spans, until at most `most` spans are left.
ByteSpans with_fewer_spans(std::span<const ByteSpan> spans, std::size_t most);
/// Whether two lists of joined spans share a byte, if the second's pointer lies `shift` further on.
bool spans_overlap(std::span<const ByteSpan> one, std::span<const ByteSpan> other,
                   std::int64_t shift);

/// Kernels choose between vector and scalar code by whether pointers are multiples of this.
inline constexpr std::uintptr_t known_alignment = 16;

/// It counts from the launch's pointers, so it holds wherever those point.
struct Footprint {
  /// Accesses that a box of blocks makes through one pointer.
  struct Pattern {
    std::size_t pointer = 0;
    bool writes = false;                            ///< An atomic has a pattern of each sort.
    bool is_sure = true;                            ///< No branch on loaded data leads to it.
    std::array<std::uint32_t, 3> first{}, count{};  ///< In x, y and z.
    std::array<std::int64_t, 3> strides{};          ///< From one block's bytes to the next's.
    ByteSpans spans{};                              ///< Of the first block.
  };
  /// All that the launch reads, or writes, through one pointer.
  struct Use {
    std::size_t pointer = 0;
    bool writes = false;
    ByteSpans spans{};  ///< At most `most_spans`, so they may cover some gaps.
    std::optional<ByteSpan>
        sure{};  ///< From the first byte that is sure to be touched to the last.

    [[nodiscard]] ByteSpan hull() const { return {spans.front().begin, spans.back().end}; }
  };
  static constexpr std::size_t most_spans = 4096;

  std::vector<Pattern> patterns{};
  std::vector<Use> uses{};
  /// Whether any block may also read, or write, at addresses that could not be worked out.
  bool reads_elsewhere = false, writes_elsewhere = false;
  bool is_too_long = false;     ///< The analysis ran out of steps, so both of those are set.
  std::size_t steps_taken = 0;  ///< By the analysis.
  /// The footprint of some of each block's threads, by their numbers, or null if that is not known.
  /// With `is_aligned`, it holds only for pointers that are multiples of `known_alignment`.
  std::function<std::shared_ptr<const Footprint>(std::size_t first, std::size_t count,
                                                 bool is_aligned)>
      of_threads{};
};

/// For `Footprint::uses`. The patterns' spans must be joined.
std::vector<Footprint::Use> sum_up(std::span<const Footprint::Pattern> patterns);

/// Calls `visit(block, shift)` for each block of the pattern, with its number in the grid and what
/// to add to the spans.
template <class Visit>
void for_each_block(const Footprint::Pattern& pattern, Extent grid, Visit visit) {
  const auto& [first, count, strides] = std::tie(pattern.first, pattern.count, pattern.strides);
  for (std::uint32_t z = 0; z < count[2]; ++z) {
    for (std::uint32_t y = 0; y < count[1]; ++y) {
      const std::size_t row =
          ((((std::size_t{first[2]} + z) * grid.y) + first[1] + y) * grid.x) + first[0];
      for (std::uint32_t x = 0; x < count[0]; ++x) {
        visit(row + x, (x * strides[0]) + (y * strides[1]) + (z * strides[2]));
      }
    }
  }
}

/// A footprint with its pointers' addresses. It covers all that its task touches.
struct TaskAccesses {
  std::shared_ptr<const Footprint> footprint{};
  std::vector<std::uintptr_t> pointers{};
  /// What any block may read and write besides, in place of the footprint's "elsewhere".
  std::vector<AddressRange> wide_reads{}, wide_writes{};
  /// For a mix whose operands imply edges: what takes their place there, in bytes.
  std::vector<Touch> touches{};
  std::vector<std::size_t>
      pointer_offsets{};        ///< For a graph: where in the arguments the pointers are.
  bool keeps_alignment = true;  ///< The real addresses are as aligned as `pointers`.
};

/// In bytes.
std::vector<Touch> touches_of_operands(const Mix& mix, const Task& task);

/// The edges that the tasks' accesses, or else their operands, imply. As `find_edges`, it ends
/// early past `most_overlaps`.
Dependencies find_dependencies_within(const Mix& mix, std::size_t most_overlaps);

/// For a kernel whose footprint's pointers are its task's operands. Those are promises: they stand
/// for what is not known, and an access that is not sure stays within them. The addresses are made
/// up, with the buffers far apart.
TaskAccesses place_in_buffers(const Mix& mix, const Task& task,
                              std::shared_ptr<const Footprint> footprint);

}  // namespace fatkernel
