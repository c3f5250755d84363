#include "harness/import/cuda_graph/dropped_edges.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

using Bits = std::vector<std::uint64_t>;

void set(Bits& bits, TaskId task) { bits[task / 64] |= std::uint64_t{1} << (task % 64); }

template <class Test>
std::optional<TaskId> find_set(const Bits& bits, Test test) {
  for (std::size_t word = 0; word < bits.size(); ++word) {
    for (std::uint64_t rest = bits[word]; rest != 0; rest &= rest - 1) {
      if (const TaskId task = (64 * word) + std::countr_zero(rest); test(task)) return task;
    }
  }
  return std::nullopt;
}

std::vector<Bits> ancestors_by(const Dependencies& edges) {
  std::vector<Bits> ancestors(edges.size(), Bits(divide_up(edges.size(), 64)));
  for (TaskId task = 0; task < edges.size(); ++task) {
    for (const TaskId earlier : edges[task]) {
      Bits& own = ancestors[task];
      std::ranges::transform(own, ancestors[earlier], own.begin(), std::bit_or());
      set(own, earlier);
    }
  }
  return ancestors;
}

}  // namespace

DroppedEdges::DroppedEdges(const Dependencies& given, const Dependencies& needed)
    : partners_(ancestors_by(given)), has_any_(given.size()) {
  const std::vector<Bits> kept = ancestors_by(needed);
  for (TaskId task = 0; task < partners_.size(); ++task) {
    Bits& own = partners_[task];
    std::ranges::transform(own, kept[task], own.begin(),
                           [](auto all, auto some) { return all & ~some; });
    find_set(own, [&](TaskId earlier) {
      set(partners_[earlier], task);
      has_any_[earlier] = has_any_[task] = true;
      return false;
    });
  }
}

bool DroppedEdges::has(TaskId one, TaskId other) const {
  return ((partners_[one][other / 64] >> (other % 64)) & 1) != 0;
}

std::optional<std::pair<TaskId, TaskId>> DroppedEdges::find_conflict(
    const std::vector<bool>& changed, std::span<const Effects* const> effects) const {
  const auto conflict = [&](TaskId one, TaskId other) {
    return must_keep_order(*effects[std::min(one, other)], *effects[std::max(one, other)]);
  };
  struct Use {
    AddressRange range;
    TaskId task;
    bool writes;
  };
  std::vector<Use> uses;
  for (TaskId task = 0; task < effects.size(); ++task) {
    if (!has_any_[task]) continue;
    const Effects& own = *effects[task];
    for (const Effects::Use& use : own.uses) uses.push_back({use.range, task, use.writes});
    if (!changed[task] || (own.why_ordered.empty() && !own.is_visible && !own.accumulates))
      continue;
    const auto other = find_set(partners_[task], [&](TaskId one) { return conflict(task, one); });
    if (other) return std::pair(task, *other);
  }
  // Any other conflict is between ranges that overlap.
  std::ranges::sort(uses, {}, [](const Use& use) { return use.range.begin; });
  for (auto one = uses.begin(); one != uses.end(); ++one) {
    for (auto other = one + 1; other != uses.end() && other->range.begin < one->range.end;
         ++other) {
      const auto [first, second] = std::pair(one->task, other->task);
      if ((one->writes || other->writes) && (changed[first] || changed[second]) &&
          has(first, second) && conflict(first, second)) {
        return changed[first] ? std::pair(first, second) : std::pair(second, first);
      }
    }
  }
  return std::nullopt;
}

}  // namespace fatkernel
