// The edges that a mix's series stand for. In a loop of n turns there are n² of them, and other
// edges usually imply all but n.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel {

inline constexpr std::size_t max_stated_edges = 10'000'000;

/// Sets each task's `after` to edges that, with the operands' own, imply all that its series waits
/// for. They imply nothing else, unless the series stand for over `max_stated_edges`: then a task
/// with many edges may stand in for them, and later tasks of its series wait for that task.
/// Throws InputError if there are still too many.
void order_series(Mix& mix);

/// The edges that a mix states, whichever of them `order_series` kept. Past `max_stated_edges`,
/// each series is stood for by the last of its earlier tasks.
class StatedEdges {
 public:
  /// The mix must outlive it.
  explicit StatedEdges(const Mix& mix);

  [[nodiscard]] std::vector<TaskId> to(TaskId task) const;

 private:
  const Mix& mix_;
  std::vector<std::size_t> series_of_;
  bool is_past_limit_;
};

}  // namespace fatkernel
