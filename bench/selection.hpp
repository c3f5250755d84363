#pragma once

#include <string>
#include <vector>

#include "bench/experiment.hpp"

namespace fatkernel::bench {

/// `<prefix>/<strategy><suffix>`, and `/cold` after that for a cold cache.
std::string benchmark_name(const Experiment& experiment, const Strategy& strategy, Cache cache);

/// Keeps the strategies and cache states that the filter finds a benchmark for, and the experiments
/// that have any left. Sweeps and studies get only the first of `caches`. As in Google Benchmark,
/// the filter is an extended regular expression, a leading `-` negates it, and "all" or nothing
/// means all. It sees a name with and without `/cold` and Google Benchmark's suffixes. Throws
/// InputError if the filter is malformed, over 4,096 bytes or matches nothing.
std::vector<Experiment> select(std::vector<Experiment> experiments, const std::string& filter,
                               const std::vector<Cache>& caches);

}  // namespace fatkernel::bench
