#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "bench/mix_builder.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/result.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel::bench {

/// One mix and the ways of running it that are compared. Each way is a benchmark.
struct Experiment {
  std::string prefix;  ///< Its benchmarks are named `<prefix>/<strategy><suffix>`.
  std::string suffix{};
  std::string table;  ///< Its rows go to `<table>.csv`.
  std::string mix;
  std::string params{};
  std::function<void(MixBuilder&, const DeviceSpec&)> build;
  std::vector<Strategy> strategies = fatkernel::strategies();
  /// Optional: works out a study's own columns for a row that has times.
  std::function<void(const Times&, Row&)> add_extras{};
  /// Optional: changes the user's settings for this experiment.
  std::function<void(Settings&)> adjust{};
  /// Set by `select`.
  std::vector<Cache> caches{};
};

std::vector<Experiment> mix_experiments();
std::vector<Experiment> sweep_experiments();
std::vector<Experiment> dispatch_study();
std::vector<Experiment> stream_count_study();
std::vector<Experiment> workloads_study();
std::vector<Experiment> random_study();
std::vector<Experiment> frames_study();
std::vector<Experiment> peers_study();

/// All of the above, in the order in which they run.
std::vector<Experiment> all_experiments();

/// A study that runs some of the built-in mixes under variants of its own.
std::vector<Experiment> study_of(const std::string& name, const std::set<std::string>& mixes,
                                 const std::vector<Strategy>& variants);

/// `tasks` small tasks: bias add, triad and a small-tile SGEMM of 64, in turn.
void add_swarm(MixBuilder& builder, std::size_t tasks);

}  // namespace fatkernel::bench
