#include "bench/runner.hpp"

#include <algorithm>

#include "harness/report/result_folder.hpp"

namespace fatkernel::bench {

const Measurement& Runner::measurement(const Experiment& experiment, const std::string& strategy,
                                       Cache cache) {
  auto found = measured_.find(&experiment);
  if (found == measured_.end()) found = measured_.emplace(&experiment, run(experiment)).first;
  return *std::ranges::find_if(found->second, [&](const Measurement& measurement) {
    return measurement.row.strategy == strategy && measurement.row.cache == cache;
  });
}

Tables Runner::tables() const {
  Tables result = tables_;
  for (const auto& [table, sum_up] : conclusions_) sum_up(result.at(table));
  return result;
}

std::vector<Measurement> Runner::run(const Experiment& experiment) {
  progress_(experiment, measured_.size());
  MixBuilder builder;
  experiment.build(builder, device_);
  Settings settings = settings_;
  settings.caches = experiment.caches;
  settings.follow_up = experiment.follow_up;
  if (experiment.adjust) experiment.adjust(settings);
  std::vector<Measurement> measurements =
      experiment.measure ? experiment.measure(experiment, builder.mix, settings)
                         : compare(experiment.mix, builder.mix, experiment.strategies,
                                   builtin_fuser(), device_, settings);
  if (experiment.sum_up) conclusions_[experiment.table] = experiment.sum_up;
  for (Measurement& measurement : measurements) {
    Row& row = measurement.row;
    if (!experiment.params.empty()) row.params = experiment.params;
    if (experiment.add_extras && row.times) experiment.add_extras(*row.times, row);
    tables_[experiment.table].push_back(row);
    if (measurement.trace && stored_traces_ != StoredTraces::none &&
        experiment.table == mixes_table && row.cache == settings.caches.front()) {
      const bool raw = stored_traces_ == StoredTraces::merged_and_raw;
      for (File& file : trace_files(row, *measurement.trace, raw)) {
        attached_.push_back(std::move(file));
      }
    }
    if (measurement.trace && stored_traces_ != StoredTraces::none && experiment.stores_timelines) {
      attached_.push_back(timeline_file(row, *measurement.trace));
    }
    if (measurement.plan && experiment.table == mixes_table) {
      attached_.push_back(plan_file(row, builder.mix, *measurement.plan, measurement.candidates));
    }
    measurement.trace.reset();
  }
  return measurements;
}

}  // namespace fatkernel::bench
