// Which of a function's statements may follow which.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "harness/ptx/ptx.hpp"

namespace fatkernel::ptx {

/// A node is an index into the function's body. One more node stands for the function's end.
class FlowGraph {
 public:
  explicit FlowGraph(const Function& function);
  /// For other code, from what may follow each node. The last node is the end.
  explicit FlowGraph(std::vector<std::vector<std::size_t>> next);

  /// A branch's targets come before the statement that follows it.
  [[nodiscard]] const std::vector<std::size_t>& next(std::size_t at) const { return next_[at]; }
  [[nodiscard]] bool forks(std::size_t at) const { return next_[at].size() > 1; }

  /// The first node on every way from this one to the end. Nothing if there is no such way.
  [[nodiscard]] std::optional<std::size_t> meeting_after(std::size_t at) const;
  /// What threads that part at `fork` may run before they are sure to meet again.
  [[nodiscard]] std::vector<std::size_t> parted_after(std::size_t fork) const;

  /// Each loop's statements, those of its inner loops too, in the order of one turn.
  [[nodiscard]] std::vector<std::vector<std::size_t>> loops() const;
  /// The same for each way back to the head of a loop that has several. A compiler may give an
  /// inner and an outer loop one head.
  [[nodiscard]] std::vector<std::vector<std::size_t>> ways_round(
      std::span<const std::size_t> loop) const;
  /// The nodes that can be reached, in an order in which only a loop's edges lead back.
  [[nodiscard]] std::vector<std::size_t> running_order() const;

 private:
  void find_meetings();

  std::size_t end_;
  std::vector<std::vector<std::size_t>> next_;
  std::vector<std::vector<std::size_t>> previous_;
  std::vector<std::size_t> meeting_;  // Each node's post-dominator.
};

}  // namespace fatkernel::ptx
