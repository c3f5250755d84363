#include "bench/runner.hpp"

#include <algorithm>
#include <set>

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
  std::set<std::pair<std::string, std::string>> done;
  for (const auto& [experiment, measurements] : measured_) {
    if (!experiment->sum_up || !done.emplace(experiment->table, experiment->mix).second) continue;
    std::vector<Row>& rows = result.at(experiment->table);
    const auto first = std::ranges::find(rows, experiment->mix, &Row::mix);
    experiment->sum_up({first, first + std::ranges::count(rows, experiment->mix, &Row::mix)});
  }
  return result;
}

void Runner::store_trace(const Experiment& experiment, const Row& row, const Trace& trace) {
  if (stored_traces_ == StoredTraces::none) return;
  const bool raw = stored_traces_ == StoredTraces::merged_and_raw;
  if (experiment.table == mixes_table) {
    for (File& file : trace_files(row, trace, raw)) attached_.push_back(std::move(file));
  } else if (raw ? !experiment.timelines.empty() : experiment.timelines.contains(row.strategy)) {
    attached_.push_back(timeline_file(row, trace));
  }
}

std::vector<Measurement> Runner::run(const Experiment& experiment) {
  progress_(experiment, measured_.size());
  MixBuilder builder;
  experiment.build(builder, device_);
  Settings settings = settings_;
  settings.caches = experiment.caches;
  if (experiment.adjust) experiment.adjust(settings);
  std::vector<Measurement> measurements =
      experiment.measure ? experiment.measure(experiment, builder.mix, settings)
                         : compare(experiment.mix, builder.mix, experiment.strategies,
                                   builtin_fuser(), device_, settings);
  for (Measurement& measurement : measurements) {
    Row& row = measurement.row;
    if (!experiment.params.empty()) row.params = experiment.params;
    if (experiment.add_extras && row.times) experiment.add_extras(*row.times, row);
    tables_[experiment.table].push_back(row);
    if (measurement.trace && row.cache == settings.caches.front()) {
      store_trace(experiment, row, *measurement.trace);
    }
    if (measurement.plan && experiment.table == mixes_table) {
      attached_.push_back(plan_file(row, builder.mix, *measurement.plan, measurement.candidates));
    }
    measurement.trace.reset();
  }
  return measurements;
}

}  // namespace fatkernel::bench
