// Every mix, sweep and study, a line for each file. CONTRIBUTING.md shows how to add one.
#include <algorithm>
#include <iterator>
#include <vector>

#include "bench/experiment.hpp"

// Declares a function that another file defines, and appends what it returns to `all`.
#define ADD(function)                        \
  extern std::vector<Experiment> function(); \
  std::ranges::move(function(), std::back_inserter(all))

namespace fatkernel::bench {

std::vector<Experiment> mix_experiments() {
  std::vector<Experiment> all;
  ADD(builtin_mixes);
  return all;
}

std::vector<Experiment> all_experiments() {
  std::vector<Experiment> all = mix_experiments();
  ADD(sweep_experiments);
  ADD(dispatch_study);
  ADD(stream_count_study);
  ADD(workloads_study);
  ADD(random_study);
  ADD(frames_study);
  ADD(peers_study);
  ADD(copy_order_study);
  ADD(copy_kind_study);
  ADD(ct_pipeline_study);
  ADD(timing_traps_study);
  ADD(launch_costs_study);
  ADD(stream_state_study);
  ADD(cublas_streams_study);
  ADD(host_waits_study);
  ADD(collect_results_study);
  ADD(multi_gpu_study);
  ADD(diagnosis_study);
  return all;
}

}  // namespace fatkernel::bench

#undef ADD
