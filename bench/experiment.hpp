#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "bench/mix_builder.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/result.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel::bench {

using BuildMix = std::function<void(MixBuilder&, const DeviceSpec&)>;

/// One mix and the ways of running it that are compared. Each way is a benchmark.
struct Experiment {
  std::string prefix;  ///< Its benchmarks are named `<prefix>/<strategy><suffix>`.
  std::string suffix{};
  std::string table;  ///< Its rows go to `<table>.csv`.
  std::string mix;
  std::string params{};
  BuildMix build;
  std::vector<Strategy> strategies = fatkernel::strategies();
  /// Optional: works out a study's own columns for a row that has times.
  std::function<void(const Times&, Row&)> add_extras{};
  /// Optional: changes the user's settings for this experiment.
  std::function<void(Settings&)> adjust{};
  /// Optional: takes the place of `compare`, and then only the strategies' names count.
  std::function<std::vector<Measurement>(const Experiment&, const Mix&, const Settings&)> measure{};
  /// Optional: draws conclusions from all its table's rows of this mix, which stand together.
  std::function<void(std::span<Row>)> sum_up{};
  /// The variants whose timelines are stored. If there are any, `--raw-traces` stores all.
  std::set<std::string> timelines{};
  /// Whether its findings are stored in full, and with `--raw-traces` its traces, as a mix's are.
  bool studies_findings = false;
  /// Set by `select`.
  std::vector<Cache> caches{};

  [[nodiscard]] bool runs(const std::string& strategy) const;
};

/// The study that `--devices` is for.
inline constexpr const char* multi_gpu_table = "multi_gpu";

std::vector<Experiment> mix_experiments();
std::vector<Experiment> sweep_experiments();
std::vector<Experiment> dispatch_study();
std::vector<Experiment> stream_count_study();
std::vector<Experiment> workloads_study();
std::vector<Experiment> random_study();
std::vector<Experiment> frames_study();
std::vector<Experiment> peers_study();
std::vector<Experiment> copy_order_study();
std::vector<Experiment> copy_kind_study();
std::vector<Experiment> ct_pipeline_study();
std::vector<Experiment> timing_traps_study();
std::vector<Experiment> launch_costs_study();
std::vector<Experiment> cublas_streams_study();
std::vector<Experiment> host_waits_study();
std::vector<Experiment> collect_results_study();
std::vector<Experiment> multi_gpu_study();
std::vector<Experiment> diagnosis_study();

/// All of the above, in the order in which they run.
std::vector<Experiment> all_experiments();

/// `tasks` small tasks: bias add, triad and a small-tile SGEMM of 64, in turn.
void add_swarm(MixBuilder& builder, std::size_t tasks);

}  // namespace fatkernel::bench
