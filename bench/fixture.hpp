#pragma once

#include <functional>
#include <span>
#include <string>

#include "bench/experiment.hpp"
#include "bench/options.hpp"

namespace fatkernel::bench {

using Measure = std::function<const Measurement&(const Experiment& experiment,
                                                 const std::string& strategy, Cache cache)>;

/// Runs a Google Benchmark fixture for each experiment, strategy and cache state. It prints that
/// library's output if `options.format` asks, and returns the text for `options.benchmark_out`.
std::string run_benchmarks(std::span<const Experiment> experiments, const Options& options,
                           const Measure& measure);

}  // namespace fatkernel::bench
