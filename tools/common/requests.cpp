#include "tools/common/requests.hpp"

#include <vector>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/splitting.hpp"

namespace fatkernel::frontend {
namespace {

template <class Check>
void blaming(const std::filesystem::path& path, Check check) {
  try {
    check();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace

void PlanRequest::require_fit(const std::string& name, const Mix& mix) const {
  blaming(path_, [&] {
    saved_.require_fit(name, mix);
    check_order(mix, find_dependencies(mix), saved_.plan);
  });
}

Strategy PlanRequest::strategy() const {
  const auto offer = [path = path_, plan = saved_.plan](const Problem& problem) {
    Plan exact;
    blaming(path, [&] {
      check_order(problem.mix, problem.dependencies, plan);
      exact = with_exact_rounding(plan, problem);
      check_plan(problem, exact);
    });
    return std::vector{exact};
  };
  return {.name = saved_strategy, .plan = offer, .explains = true};
}

void PartitionNames::add(const Mix& mix) {
  for (const Task& task : mix.tasks) {
    tasks.insert(task.name);
    if (task.launch() != nullptr) kernels.insert(task.launch()->kernel);
  }
}

void PartitionNames::require_known(std::span<const PartitionRequest> requests) const {
  for (const PartitionRequest& request : requests) {
    for (const std::string& name : request.names) {
      if (kernels.contains(name) || tasks.contains(name)) continue;
      throw InputError(
          fmt::format("--partition: the selected mixes have no task or kernel \"{}\"; their "
                      "kernels are {}, and a task is named like {}",
                      name, fmt::join(kernels, ", "), *tasks.begin()));
    }
  }
}

}  // namespace fatkernel::frontend
