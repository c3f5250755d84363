#include "harness/measure/reference_check.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

/// Fetches a task's operands a page at a time, so that a sample of a large one stays cheap.
class PagedOperands {
 public:
  PagedOperands(const Task& task, const Fetch& fetch) : task_(task), fetch_(fetch) {
    for (const Operand& operand : task.operands) {
      pages_.emplace_back((operand.range.size / page_size) + 1);
    }
  }

  float operator()(std::size_t operand, std::size_t index) {
    std::vector<float>& page = pages_.at(operand).at(index / page_size);
    if (page.empty()) {
      const Range& range = task_.operands[operand].range;
      const std::size_t first = index / page_size * page_size;
      page.resize(std::min(page_size, range.size - first));
      fetch_({range.buffer, range.offset + first, page.size()}, page);
    }
    return page.at(index % page_size);
  }

 private:
  static constexpr std::size_t page_size = 16384;
  const Task& task_;
  const Fetch& fetch_;
  std::vector<std::vector<std::vector<float>>> pages_;
};

}  // namespace

std::vector<std::size_t> sample_indices(std::size_t size, std::size_t count, std::size_t windows) {
  if (count >= size) windows = 1;
  windows = std::min(windows, count);
  std::vector<std::size_t> indices;
  std::mt19937_64 random(size);
  for (std::size_t window = 0; window < windows; ++window) {
    // A random place within each stretch keeps the sample out of step with rows and tiles.
    const std::size_t begin = size * window / windows;
    const std::size_t stretch = (size * (window + 1) / windows) - begin;
    const std::size_t length = std::min(count / windows, stretch);
    std::size_t skip = random() % (stretch - length + 1);
    if (window == 0) skip = 0;
    if (window == windows - 1) skip = stretch - length;
    for (std::size_t i = 0; i < length; ++i) indices.push_back(begin + skip + i);
  }
  return indices;
}

ReferenceCheck::ReferenceCheck(const Mix& mix, TaskId task, CheckBudget budget, Fetch fetch)
    : mix_(mix), task_(mix.tasks[task]), fetch_(std::move(fetch)) {
  constexpr std::size_t fewest_elements = 64;
  const ReadOperand read = PagedOperands(task_, fetch_);
  for (std::size_t i = 0; i < task_.operands.size(); ++i) {
    const Operand& operand = task_.operands[i];
    if (!operand.reference) continue;
    const std::size_t count =
        std::max(budget.reads / std::max<std::size_t>(operand.reference_reads, 1), fewest_elements);
    for (const std::size_t index : sample_indices(operand.range.size, count, budget.windows)) {
      elements_.push_back({i, index, operand.reference(read, index)});
    }
  }
}

void ReferenceCheck::compare() const {
  PagedOperands read(task_, fetch_);
  for (const auto& [operand, index, expected] : elements_) {
    const float got = read(operand, index);
    if (std::abs(got - expected.value) <= expected.error_bound) continue;
    const Range& range = task_.operands[operand].range;
    throw WrongResultError(
        fmt::format("task {}: {}[{}] is {}, but the CPU reference gives {:.9g} (within {:.2g})",
                    task_.name, mix_.buffers[range.buffer].name, range.offset + index, got,
                    expected.value, expected.error_bound));
  }
}

}  // namespace fatkernel
