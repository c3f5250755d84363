// Checks one task's outputs against its CPU reference. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel {

/// Copies a range of a buffer, as it is now, to the host.
using Fetch = std::function<void(const Range& range, std::span<float> to)>;

/// How much checking one output may cost.
struct CheckBudget {
  std::size_t reads;    ///< By the reference. At least 64 elements are checked regardless.
  std::size_t windows;  ///< The runs of neighbours that a sample is spread over, 2 or more.
};

/// The indices to check, ascending: all `size` if `count` allows, and otherwise about `count`, in
/// `windows` runs spread over the whole. The first and last elements are always among them.
std::vector<std::size_t> sample_indices(std::size_t size, std::size_t count, std::size_t windows);

class ReferenceCheck {
 public:
  /// Computes the expected outputs, so it must be made before the task runs.
  ReferenceCheck(const Mix& mix, TaskId task, CheckBudget budget, Fetch fetch);

  /// Throws WrongResultError, naming the task, the index and both values. NaN is never right.
  void compare() const;

 private:
  struct Element {
    std::size_t operand;
    std::size_t index;
    Expected expected;
  };

  const Mix& mix_;
  const Task& task_;
  Fetch fetch_;
  std::vector<Element> elements_;
};

}  // namespace fatkernel
