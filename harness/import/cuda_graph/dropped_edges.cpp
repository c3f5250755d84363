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
    : partners_(ancestors_by(given)) {
  const std::vector<Bits> kept = ancestors_by(needed);
  for (TaskId task = 0; task < partners_.size(); ++task) {
    Bits& own = partners_[task];
    std::ranges::transform(own, kept[task], own.begin(),
                           [](auto all, auto some) { return all & ~some; });
    find_set(own, [&](TaskId earlier) {
      set(partners_[earlier], task);
      return false;
    });
  }
}

std::optional<TaskId> DroppedEdges::find_conflict(TaskId task,
                                                  std::span<const Effects* const> effects) const {
  return find_set(partners_[task], [&](TaskId other) {
    return must_keep_order(*effects[std::min(task, other)], *effects[std::max(task, other)]);
  });
}

}  // namespace fatkernel
