#include "bench/selection.hpp"

#include <algorithm>
#include <regex>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel::bench {
namespace {

std::regex compile(const std::string& pattern) {
  // std::regex recurses on its pattern, and a huge one would overflow the stack.
  if (pattern.size() > 4096) throw InputError("--benchmark_filter: it is over 4,096 bytes long");
  try {
    return std::regex(pattern, std::regex::extended);
  } catch (const std::regex_error& error) {
    throw InputError(fmt::format("--benchmark_filter: \"{}\" is not a regular expression: {}",
                                 pattern, error.what()));
  }
}

}  // namespace

std::string benchmark_name(const Experiment& experiment, const Strategy& strategy, Cache cache) {
  return fmt::format("{}/{}{}", experiment.prefix, strategy.name,
                     cache == Cache::cold ? "/cold" : "");
}

std::vector<Experiment> select(std::vector<Experiment> experiments, const std::string& filter,
                               const std::vector<Cache>& caches) {
  if (filter.empty() || filter == "all") return experiments;
  const bool negated = filter.starts_with('-');
  const std::regex pattern = compile(filter.substr(negated ? 1 : 0));
  for (Experiment& experiment : experiments) {
    std::erase_if(experiment.strategies, [&](const Strategy& strategy) {
      const auto found = [&](Cache cache) {
        const std::string name = benchmark_name(experiment, strategy, cache);
        return std::regex_search(name + "/iterations:1/manual_time", pattern) ||
               std::regex_search(name, pattern);
      };
      return (found(Cache::warm) || std::ranges::any_of(experiment.caches(caches), found)) ==
             negated;
    });
  }
  std::erase_if(experiments, [](const Experiment& e) { return e.strategies.empty(); });
  if (experiments.empty()) {
    throw InputError(fmt::format(
        "--benchmark_filter: \"{}\" matches no benchmark; --benchmark_list_tests lists them",
        filter));
  }
  return experiments;
}

}  // namespace fatkernel::bench
