#include "harness/import/cuda_graph/effects.hpp"

#include <algorithm>

namespace fatkernel {
namespace {

constexpr std::size_t most_overlaps = 16'000'000;

bool overlap(const Effects::Use& one, const Effects::Use& other) {
  if (!one.range.overlaps(other.range)) return false;
  const ByteSpan wholes[] = {{0, static_cast<std::int64_t>(one.range.bytes())},
                             {0, static_cast<std::int64_t>(other.range.bytes())}};
  const std::span first = one.spans ? std::span(*one.spans) : std::span(wholes).first(1);
  const std::span second = other.spans ? std::span(*other.spans) : std::span(wholes).last(1);
  return spans_overlap(
      first, second,
      (other.range.begin - second.front().begin) - (one.range.begin - first.front().begin));
}

/// The given order, less that between neighbouring memsets to zero.
Dependencies with_zeroing_free(const Dependencies& given, std::span<const Effects> effects) {
  if (std::ranges::count(effects, true, &Effects::zeroes) < 2) return given;
  const auto accesses_of = [&](TaskId id) { return Accesses{.is_unbounded = !effects[id].zeroes}; };
  Dependencies edges = find_edges({given.size(), 1, accesses_of, &given, most_overlaps});
  return edges.size() == given.size() ? edges : given;
}

}  // namespace

bool must_keep_order(const Effects& earlier, const Effects& later) {
  if (earlier.zeroes && later.zeroes) return false;
  if (!earlier.why_ordered.empty() || !later.why_ordered.empty() || later.is_visible ||
      (later.accumulates && !earlier.accumulates)) {
    return true;
  }
  return std::ranges::any_of(earlier.uses, [&](const Effects::Use& one) {
    return std::ranges::any_of(later.uses, [&](const Effects::Use& other) {
      return (one.writes || other.writes) && overlap(one, other);
    });
  });
}

Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects) {
  // Each span takes time and memory, so a larger graph has fewer for each node.
  const std::size_t most_spans =
      std::max<std::size_t>((1 << 19) / std::max<std::size_t>(given.size(), 1), 4);
  const auto accesses_of = [&](TaskId id) {
    const Effects& own = effects[id];
    Accesses accesses{{}, !own.why_ordered.empty(), own.is_visible, own.accumulates};
    for (const Effects::Use& use : own.uses) {
      if (accesses.is_unbounded) break;
      if (!use.spans) {
        accesses.touches.push_back({{0, use.range.begin, use.range.bytes()}, use.writes});
        continue;
      }
      for (const ByteSpan span : with_fewer_spans(*use.spans, most_spans)) {
        const AddressRange range = span.from(use.range.begin - use.spans->front().begin);
        accesses.touches.push_back({{0, range.begin, range.bytes()}, use.writes});
      }
    }
    return accesses;
  };
  const Dependencies order = with_zeroing_free(given, effects);
  return find_edges({given.size(), 1, accesses_of, &order, most_overlaps});
}

}  // namespace fatkernel
