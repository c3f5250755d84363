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
  } catch (const std::regex_error&) {
    throw InputError(fmt::format(
        "--benchmark_filter: \"{}\" is not a regular expression; for any text write .*", pattern));
  }
}

}  // namespace

std::string benchmark_name(const Experiment& experiment, const Strategy& strategy, Cache cache) {
  return fmt::format("{}/{}{}{}", experiment.prefix, strategy.name, experiment.suffix,
                     cache == Cache::cold ? "/cold" : "");
}

std::vector<Experiment> select(std::vector<Experiment> experiments, const std::string& filter,
                               const std::vector<Cache>& caches) {
  const bool negated = filter.starts_with('-');
  const std::regex pattern =
      compile(filter.empty() || filter == "all" ? "." : filter.substr(negated ? 1 : 0));
  for (Experiment& experiment : experiments) {
    const auto wanted = [&](const Strategy& strategy, Cache cache) {
      const std::string name = benchmark_name(experiment, strategy, cache);
      return negated !=
             (std::regex_search(benchmark_name(experiment, strategy, Cache::warm), pattern) ||
              std::regex_search(name, pattern) ||
              std::regex_search(name + "/iterations:1/manual_time", pattern));
    };
    experiment.caches = experiment.table == mixes_table ? caches : std::vector{caches.front()};
    std::erase_if(experiment.strategies, [&](const Strategy& strategy) {
      return std::ranges::none_of(experiment.caches, [&](Cache c) { return wanted(strategy, c); });
    });
    std::erase_if(experiment.caches, [&](Cache cache) {
      return std::ranges::none_of(experiment.strategies,
                                  [&](const Strategy& s) { return wanted(s, cache); });
    });
  }
  std::erase_if(experiments, [](const Experiment& e) { return e.strategies.empty(); });
  if (experiments.empty()) {
    throw InputError(fmt::format(
        "--benchmark_filter: \"{}\" matches no benchmark; --benchmark_list_tests lists them, and "
        "cold ones need --cache",
        filter));
  }
  return experiments;
}

}  // namespace fatkernel::bench
