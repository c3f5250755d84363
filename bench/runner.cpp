#include "bench/runner.hpp"

#include <algorithm>
#include <set>

#include "harness/report/result_folder.hpp"
#include "tools/common/results.hpp"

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

void Runner::store_timeline(const Experiment& experiment, const Measurement& measurement) {
  const Row& row = measurement.row;
  const bool wanted = options_.raw_traces ? !experiment.timelines.empty()
                                          : experiment.timelines.contains(row.strategy);
  if (wanted && measurement.trace && !options_.out.empty()) {
    attached_.push_back(timeline_file(row, *measurement.trace));
  }
}

std::vector<Measurement> Runner::run(const Experiment& experiment) {
  progress_(experiment, measured_.size());
  MixBuilder builder;
  experiment.build(builder, device_);
  StudySettings settings{options_.settings, {}, {}, options_.frames, options_.study_devices()};
  settings.caches = experiment.caches;
  if (experiment.adjust) experiment.adjust(settings);
  std::vector<Measurement> measurements =
      experiment.measure ? experiment.measure(experiment, builder.mix, settings)
                         : run_study(experiment.mix, builder.mix, experiment.strategies,
                                     experiment.code(), device_, settings);
  for (Measurement& measurement : measurements) {
    Row& row = measurement.row;
    if (!experiment.params.empty()) row.params = experiment.params;
    if (experiment.add_extras && row.times) experiment.add_extras(*row.times, row);
    // The words would outweigh the figures of a table with hundreds of rows.
    if (experiment.table != mixes_table && !experiment.studies_findings) row.findings.clear();
    tables_[experiment.table].push_back(row);
    if (row.cache == settings.caches.front()) store_timeline(experiment, measurement);
  }
  if (experiment.table == mixes_table || (experiment.studies_findings && options_.raw_traces)) {
    frontend::attach_files(options_, builder.mix, measurements, attached_);
  }
  for (Measurement& measurement : measurements) {
    measurement.trace.reset();
    measurement.facts.reset();
  }
  return measurements;
}

}  // namespace fatkernel::bench
