#include "harness/import/cuda_graph/needed_edges.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fatkernel {
namespace {

/// A set of the nodes before some node.
class Ancestors {
 public:
  explicit Ancestors(TaskId node) : bits_((node / 64) + 1) {}

  [[nodiscard]] bool has(TaskId node) const { return ((bits_[node / 64] >> (node % 64)) & 1) != 0; }

  void add(TaskId node, const Ancestors& its_own) {
    for (std::size_t i = 0; i < its_own.bits_.size(); ++i) bits_[i] |= its_own.bits_[i];
    bits_[node / 64] |= std::uint64_t{1} << (node % 64);
  }

 private:
  std::vector<std::uint64_t> bits_;
};

bool must_wait(const Effects& later, const Effects& earlier) {
  if (!later.why_ordered.empty() || !earlier.why_ordered.empty() || later.is_visible) return true;
  for (const Touch& one : later.touches) {
    for (const Touch& other : earlier.touches) {
      if ((one.writes || other.writes) && one.range.overlaps(other.range)) return true;
    }
  }
  return false;
}

}  // namespace

Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects) {
  Dependencies edges(given.size());
  std::vector<Ancestors> by_given;
  std::vector<Ancestors> by_needed;
  for (TaskId node = 0; node < given.size(); ++node) {
    Ancestors ordered(node);
    Ancestors kept(node);
    for (const TaskId earlier : given[node]) ordered.add(earlier, by_given[earlier]);
    for (TaskId earlier = node; earlier-- > 0;) {
      if (!ordered.has(earlier) || kept.has(earlier)) continue;
      if (!must_wait(effects[node], effects[earlier])) continue;
      edges[node].push_back(earlier);
      kept.add(earlier, by_needed[earlier]);
    }
    std::ranges::reverse(edges[node]);
    by_given.push_back(std::move(ordered));
    by_needed.push_back(std::move(kept));
  }
  return edges;
}

}  // namespace fatkernel
