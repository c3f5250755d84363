#include "bench/requests.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "bench/selection.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/report/plan_json.hpp"

namespace fatkernel::bench {
namespace {

constexpr const char* saved_strategy = "saved";

/// Only the sizes of a few mixes depend on the device.
Mix build(const Experiment& experiment) {
  MixBuilder builder;
  experiment.build(builder, nominal_h100());
  return std::move(builder.mix);
}

std::vector<Experiment> with_saved_plan(const Options& options) {
  const SavedPlan saved = read_plan(options.plan);
  const auto blaming_the_file = [path = options.plan.string()](auto check) {
    try {
      check();
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", path, error.what()));
    }
  };
  const auto offer = [=](const Problem& problem) {
    blaming_the_file([&] { check_plan(problem, saved.plan); });
    return std::vector{saved.plan};
  };
  std::vector<Experiment> experiments = all_experiments();
  if (options.filter.empty()) {
    std::erase_if(experiments, [&](const Experiment& experiment) {
      return experiment.table != mixes_table || experiment.mix != saved.mix;
    });
    if (experiments.empty()) {
      throw InputError(fmt::format("{}: there is no mix {}", options.plan.string(), saved.mix));
    }
  }
  for (Experiment& experiment : experiments) {
    if (experiment.table == mixes_table)
      experiment.strategies.push_back({saved_strategy, offer, true});
  }
  experiments = select(std::move(experiments), options.filter, options.settings.caches);
  bool used = false;
  for (const Experiment& experiment : experiments) {
    if (!experiment.runs(saved_strategy)) continue;
    const Mix mix = build(experiment);
    blaming_the_file([&] {
      saved.require_fit(experiment.mix, mix);
      check_order(mix, find_dependencies(mix), saved.plan);
    });
    used = true;
  }
  if (used) return experiments;
  throw InputError(fmt::format("--plan: the filter leaves out {}/{}", saved.mix, saved_strategy));
}

void require_partitions_used(const std::vector<Experiment>& experiments, const Wishes& wishes) {
  if (wishes.partitions.empty()) return;
  std::set<std::string> kernels;
  std::set<std::string> tasks;
  for (const Experiment& experiment : experiments) {
    if (!experiment.runs("partitioned")) continue;
    for (const Task& task : build(experiment).tasks) {
      tasks.insert(task.name);
      if (task.launch() != nullptr) kernels.insert(task.launch()->kernel);
    }
  }
  if (tasks.empty()) throw InputError("--partition: the filter leaves out `partitioned`");
  for (const PartitionRequest& request : wishes.partitions) {
    for (const std::string& name : request.names) {
      if (kernels.contains(name) || tasks.contains(name)) continue;
      throw InputError(
          fmt::format("--partition: the selected mixes have no task or kernel \"{}\"; their "
                      "kernels are {}, and a task is named like {}",
                      name, fmt::join(kernels, ", "), *tasks.begin()));
    }
  }
}

}  // namespace

std::vector<Experiment> requested_experiments(const Options& options) {
  std::vector<Experiment> experiments =
      options.plan.empty() ? select(all_experiments(), options.filter, options.settings.caches)
                           : with_saved_plan(options);
  require_partitions_used(experiments, options.settings.wishes);
  if (!options.devices.empty() &&
      std::ranges::count(experiments, multi_gpu_table, &Experiment::table) == 0) {
    throw InputError("--devices: the filter leaves out study/multi_gpu; all else runs on --device");
  }
  return experiments;
}

}  // namespace fatkernel::bench
