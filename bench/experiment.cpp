#include "bench/experiment.hpp"

#include <utility>

namespace fatkernel::bench {

std::vector<Experiment> all_experiments() {
  std::vector<Experiment> all;
  for (const auto source : {mix_experiments, sweep_experiments, dispatch_study, workloads_study}) {
    for (Experiment& experiment : source()) all.push_back(std::move(experiment));
  }
  return all;
}

}  // namespace fatkernel::bench
