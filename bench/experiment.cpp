#include "bench/experiment.hpp"

#include <algorithm>
#include <utility>

namespace fatkernel::bench {

bool Experiment::runs(const std::string& strategy) const {
  return std::ranges::count(strategies, strategy, &Strategy::name) > 0;
}

std::vector<Experiment> all_experiments() {
  std::vector<Experiment> all;
  for (const auto source :
       {mix_experiments, sweep_experiments, dispatch_study, stream_count_study, workloads_study,
        random_study, frames_study, peers_study, copy_order_study, copy_kind_study,
        ct_pipeline_study, timing_traps_study, launch_costs_study, cublas_streams_study,
        host_waits_study, collect_results_study, multi_gpu_study, diagnosis_study}) {
    for (Experiment& experiment : source()) all.push_back(std::move(experiment));
  }
  return all;
}

}  // namespace fatkernel::bench
