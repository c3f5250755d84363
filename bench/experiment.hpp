#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "bench/mix_builder.hpp"
#include "bench/study_hooks.hpp"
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
  FindCode code = builtin_code;  ///< It must know every kernel of the mix.
  std::vector<Strategy> strategies = fatkernel::strategies();
  /// Optional: works out a study's own columns for a row that has times.
  std::function<void(const Times&, Row&)> add_extras{};
  /// Optional: changes the user's settings for this experiment.
  std::function<void(StudySettings&)> adjust{};
  /// Optional: takes the place of `run_study`, and then only the strategies' names count.
  std::function<std::vector<Measurement>(const Experiment&, const Mix&, const StudySettings&)>
      measure{};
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

/// A mix of the main table, under every strategy. Its benchmarks are `<name>/<strategy>`.
Experiment mix_experiment(const char* name, void (*add_tasks)(MixBuilder&),
                          FindCode code = builtin_code);

/// The mixes of the main table. catalogue.cpp lists them, and the studies.
std::vector<Experiment> mix_experiments();

/// Those, the sweeps and the studies, in the order in which they run.
std::vector<Experiment> all_experiments();

/// `tasks` small tasks: bias add, triad and a small-tile SGEMM of 64, in turn.
void add_swarm(MixBuilder& builder, std::size_t tasks);

}  // namespace fatkernel::bench
