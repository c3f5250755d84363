#include "harness/model/footprint.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

ByteSpan hull_of(ByteSpan one, ByteSpan other) {
  return {std::min(one.begin, other.begin), std::max(one.end, other.end)};
}

/// What `count` copies of the spans cover, each `stride` after the last. Copies that would be too
/// many get their gaps filled.
ByteSpans repeated(const ByteSpans& spans, std::int64_t stride, std::int64_t count) {
  const bool may_list = spans.size() * count <= 4 * Footprint::most_spans;
  ByteSpans all;
  for (const auto [begin, end] : spans) {
    if (end - begin >= std::abs(stride) || !may_list) {
      const std::int64_t last = stride * (count - 1);
      all.push_back(hull_of({begin, end}, {begin + last, end + last}));
      continue;
    }
    for (std::int64_t i = 0; i < count; ++i)
      all.push_back({begin + (i * stride), end + (i * stride)});
  }
  join_spans(all);
  return all;
}

ByteSpans spans_of_all_blocks(const Footprint::Pattern& pattern) {
  std::array<std::size_t, 3> axes = {0, 1, 2};
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return std::abs(pattern.strides[axis]); });
  ByteSpans spans = pattern.spans;
  for (const std::size_t axis : axes) {
    if (pattern.strides[axis] != 0)
      spans = repeated(spans, pattern.strides[axis], pattern.count[axis]);
  }
  return spans;
}

}  // namespace

void join_spans(ByteSpans& spans) {
  if (!std::ranges::is_sorted(spans, {}, &ByteSpan::begin))
    std::ranges::stable_sort(spans, {}, &ByteSpan::begin);  // It is quicker on sorted runs.
  std::size_t kept = 0;
  for (const ByteSpan span : spans) {
    if (kept > 0 && span.begin <= spans[kept - 1].end) {
      spans[kept - 1].end = std::max(spans[kept - 1].end, span.end);
    } else {
      spans[kept++] = span;
    }
  }
  spans.resize(kept);
}

ByteSpans with_fewer_spans(std::span<const ByteSpan> spans, std::size_t most) {
  if (spans.size() <= most) return {spans.begin(), spans.end()};
  std::vector<std::int64_t> gaps;
  for (std::size_t i = 1; i < spans.size(); ++i) gaps.push_back(spans[i].begin - spans[i - 1].end);
  const auto widest_closed = gaps.begin() + (spans.size() - most - 1);
  std::ranges::nth_element(gaps, widest_closed);
  ByteSpans fewer = {spans.front()};
  for (const ByteSpan span : spans.subspan(1)) {
    if (span.begin - fewer.back().end > *widest_closed) fewer.push_back(span);
    fewer.back().end = span.end;
  }
  return fewer;
}

bool spans_overlap(std::span<const ByteSpan> one, std::span<const ByteSpan> other,
                   std::int64_t shift) {
  while (!one.empty() && !other.empty()) {
    if (one.front().end <= other.front().begin + shift) {
      one = one.subspan(1);
    } else if (other.front().end + shift <= one.front().begin) {
      other = other.subspan(1);
    } else {
      return true;
    }
  }
  return false;
}

std::vector<Footprint::Use> sum_up(std::span<const Footprint::Pattern> patterns) {
  std::map<std::pair<std::size_t, bool>, Footprint::Use> by_pointer;
  const auto tidy = [](ByteSpans& spans, std::size_t most) {
    join_spans(spans);
    spans = with_fewer_spans(spans, most);
  };
  for (const Footprint::Pattern& pattern : patterns) {
    Footprint::Use& use =
        by_pointer.try_emplace({pattern.pointer, pattern.writes}, pattern.pointer, pattern.writes)
            .first->second;
    const ByteSpans spans = spans_of_all_blocks(pattern);
    const ByteSpan hull{spans.front().begin, spans.back().end};
    if (pattern.is_sure) use.sure = hull_of(use.sure.value_or(hull), hull);
    use.spans.insert(use.spans.end(), spans.begin(), spans.end());
    if (use.spans.size() > 64 * Footprint::most_spans) tidy(use.spans, 16 * Footprint::most_spans);
  }
  std::vector<Footprint::Use> uses;
  for (auto& [key, use] : by_pointer) {
    tidy(use.spans, Footprint::most_spans);
    uses.push_back(std::move(use));
  }
  return uses;
}

std::vector<Touch> touches_of_operands(const Mix& mix, const Task& task) {
  return to_vector(task.operands, [&](const Operand& operand) {
    const Range& range = operand.range;
    return Touch{{range.buffer, range.offset * mix.element_bytes(range), mix.bytes(range)},
                 operand.writes()};
  });
}

Dependencies find_dependencies_within(const Mix& mix, std::size_t most_overlaps) {
  const auto accesses_of = [&](TaskId id) {
    const Task& task = mix.tasks[id];
    return Accesses{task.accesses ? task.accesses->touches : touches_of_operands(mix, task),
                    task.may_touch_anything};
  };
  return find_edges({mix.tasks.size(), mix.buffers.size(), accesses_of, nullptr, most_overlaps});
}

TaskAccesses place_in_buffers(const Mix& mix, const Task& task,
                              std::shared_ptr<const Footprint> footprint) {
  constexpr int buffer_bits = 40;
  TaskAccesses accesses{std::move(footprint)};
  const Footprint& found = *accesses.footprint;
  for (const Operand& operand : task.operands) {
    const Range& range = operand.range;
    const Range bytes{range.buffer, range.offset * mix.element_bytes(range), mix.bytes(range)};
    const std::uintptr_t begin = ((range.buffer + 1) << buffer_bits) + bytes.offset;
    accesses.pointers.push_back(begin);
    const bool writes = found.writes_elsewhere && operand.writes();
    if (!writes && !(found.reads_elsewhere && operand.reads())) continue;
    (writes ? accesses.wide_writes : accesses.wide_reads).push_back({begin, begin + bytes.size});
    accesses.touches.push_back({bytes, writes});
  }
  // Edges take time and memory for each span of each task.
  const std::size_t most_spans = std::max<std::size_t>((1 << 19) / mix.tasks.size(), 4);
  for (const Footprint::Use& use : found.uses) {
    const Operand& operand = task.operands.at(use.pointer);
    const Range& range = operand.range;
    if (use.writes && !operand.writes() && !use.sure) continue;
    const auto offset = static_cast<std::int64_t>(range.offset * mix.element_bytes(range));
    const ByteSpan stated{0, static_cast<std::int64_t>(mix.bytes(range))};
    const ByteSpan limits = hull_of(stated, use.sure.value_or(stated));
    for (const ByteSpan span : with_fewer_spans(use.spans, most_spans)) {
      const std::int64_t begin = offset + std::max({span.begin, limits.begin, -offset});
      const std::int64_t end = offset + std::min(span.end, limits.end);
      if (begin >= end) continue;
      accesses.touches.push_back(
          {{range.buffer, static_cast<std::size_t>(begin), static_cast<std::size_t>(end - begin)},
           use.writes});
    }
  }
  return accesses;
}

}  // namespace fatkernel
