// Does `auto` ever lose to a fixed strategy? Fifty mixes that nobody designed.
#include <fmt/core.h>

#include "bench/experiment.hpp"
#include "bench/random_mix.hpp"

namespace fatkernel::bench {

std::vector<Experiment> random_study() {
  std::vector<Experiment> study;
  for (unsigned seed = 1; seed <= 50; ++seed) {
    const std::string name = fmt::format("seed{}", seed);
    study.push_back({.prefix = "study/random",
                     .suffix = "/" + name,
                     .table = "random",
                     .mix = name,
                     .build = [seed](MixBuilder& builder, const DeviceSpec&) {
                       add_random_mix(builder, seed, random_task_count(seed));
                     }});
  }
  return study;
}

}  // namespace fatkernel::bench
