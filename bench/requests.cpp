#include "bench/requests.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "bench/selection.hpp"
#include "harness/model/errors.hpp"
#include "tools/common/requests.hpp"

namespace fatkernel::bench {
namespace {

using frontend::saved_strategy;

/// Only the sizes of a few mixes depend on the device.
Mix build(const Experiment& experiment) {
  MixBuilder builder;
  experiment.build(builder, nominal_h100());
  return std::move(builder.mix);
}

std::vector<Experiment> with_saved_plan(const Options& options) {
  const frontend::PlanRequest saved(options.plan);
  std::vector<Experiment> experiments = all_experiments();
  if (options.filter.empty()) {
    std::erase_if(experiments, [&](const Experiment& experiment) {
      return experiment.table != mixes_table || experiment.mix != saved.mix();
    });
    if (experiments.empty()) {
      throw InputError(fmt::format("{}: there is no mix {}", options.plan.string(), saved.mix()));
    }
  }
  for (Experiment& experiment : experiments) {
    if (experiment.table == mixes_table) experiment.strategies.push_back(saved.strategy());
  }
  experiments = select(std::move(experiments), options.filter, options.settings.caches);
  bool used = false;
  for (const Experiment& experiment : experiments) {
    if (!experiment.runs(saved_strategy)) continue;
    saved.require_fit(experiment.mix, build(experiment));
    used = true;
  }
  if (used) return experiments;
  throw InputError(fmt::format("--plan: the filter leaves out {}/{}", saved.mix(), saved_strategy));
}

void require_partitions_used(const std::vector<Experiment>& experiments,
                             const PlannerOptions& planner) {
  if (planner.partitions.empty()) return;
  frontend::PartitionNames names;
  for (const Experiment& experiment : experiments) {
    if (experiment.runs("partitioned")) names.add(build(experiment));
  }
  if (names.tasks.empty()) throw InputError("--partition: the filter leaves out `partitioned`");
  names.require_known(planner.partitions);
}

}  // namespace

std::vector<Experiment> requested_experiments(const Options& options) {
  std::vector<Experiment> experiments =
      options.plan.empty() ? select(all_experiments(), options.filter, options.settings.caches)
                           : with_saved_plan(options);
  require_partitions_used(experiments, options.settings.planner);
  if (!options.devices.empty() &&
      std::ranges::count(experiments, multi_gpu_table, &Experiment::table) == 0) {
    throw InputError("--devices: the filter leaves out study/multi_gpu; all else runs on --device");
  }
  return experiments;
}

}  // namespace fatkernel::bench
