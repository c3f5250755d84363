#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "harness/plan/strategy.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t max_grid_blocks = 0x7fffffff;

/// Tasks that will share a launch.
class Group {
 public:
  explicit Group(TaskId task, const KernelLaunch* launch) : step_{.tasks = {task}} {
    if (launch == nullptr) return;
    kernels_ = {launch->kernel};
    block_threads_ = launch->block.volume();
    blocks_ = launch->grid.volume();
  }

  /// Takes the task if the fused kernel exists and could still be launched.
  bool admit(TaskId task, const KernelLaunch& launch, const FusionCosts& costs) {
    if (kernels_.empty() || blocks_ + launch.grid.volume() > max_grid_blocks) return false;
    std::set<std::string> kernels = kernels_;
    const bool same_kernels = !kernels.insert(launch.kernel).second && step_.fused();
    const FusionQuote quote = same_kernels ? quote_ : costs.quote(kernels);
    const std::size_t block_threads = std::max(block_threads_, launch.block.volume());
    if (!quote.refusal.empty() || block_threads > quote.max_block_threads) return false;
    step_.tasks.push_back(task);
    kernels_ = std::move(kernels);
    quote_ = quote;
    block_threads_ = block_threads;
    blocks_ += launch.grid.volume();
    return true;
  }

  [[nodiscard]] const Step& step() const { return step_; }
  [[nodiscard]] int fused_registers() const { return quote_.registers; }

 private:
  Step step_;
  std::set<std::string> kernels_;  // Empty for a library call.
  FusionQuote quote_;
  std::size_t block_threads_ = 0;
  std::size_t blocks_ = 0;
};

/// One group if all can be fused. Otherwise each task joins the first group that admits it.
std::vector<Group> group_level(const Problem& problem, const std::vector<TaskId>& level) {
  std::vector<Group> groups;
  for (const TaskId task : level) {
    const KernelLaunch* launch = problem.mix.tasks[task].launch();
    const auto admits = [&](Group& group) { return group.admit(task, *launch, problem.costs); };
    if (launch == nullptr || std::ranges::none_of(groups, admits))
      groups.emplace_back(task, launch);
  }
  return groups;
}

}  // namespace

std::vector<Plan> plan_fat(const Problem& problem) {
  Plan plan;
  int registers = 0;
  for (const std::vector<TaskId>& level : levels(problem.dependencies)) {
    for (const Group& group : group_level(problem, level)) {
      plan.steps.push_back(group.step());
      registers = std::max(registers, group.fused_registers());
    }
  }
  const bool any_fused = std::ranges::any_of(plan.steps, &Step::fused);
  plan.summary = any_fused ? fmt::format("{} registers", registers) : "nothing to fuse";
  if (plan.steps.size() <= 1) return {plan};
  return {plan, {plan.summary + ", as a graph", plan.steps, true}};
}

}  // namespace fatkernel
