#include "bench/experiment.hpp"

#include <utility>

namespace fatkernel::bench {

std::vector<Experiment> all_experiments() {
  std::vector<Experiment> all;
  for (const auto source : {mix_experiments, sweep_experiments, dispatch_study, stream_count_study,
                            workloads_study, random_study, frames_study, peers_study}) {
    for (Experiment& experiment : source()) all.push_back(std::move(experiment));
  }
  return all;
}

std::vector<Experiment> study_of(const std::string& name, const std::set<std::string>& mixes,
                                 const std::vector<Strategy>& variants) {
  std::vector<Experiment> study = mix_experiments();
  std::erase_if(study, [&](const Experiment& mix) { return !mixes.contains(mix.mix); });
  for (Experiment& experiment : study) {
    experiment.prefix = "study/" + name;
    experiment.suffix = "/" + experiment.mix;
    experiment.table = name;
    experiment.strategies = variants;
  }
  return study;
}

}  // namespace fatkernel::bench
