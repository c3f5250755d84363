// Does `auto` ever lose to a fixed strategy? Fifty mixes that nobody designed.
#include <fmt/core.h>

#include "bench/random_mix.hpp"
#include "bench/study.hpp"

namespace fatkernel::bench {

std::vector<Experiment> random_study() {
  std::vector<Experiment> study;
  for (unsigned seed = 1; seed <= 50; ++seed) {
    const auto build = [seed](MixBuilder& builder, const DeviceSpec&) {
      add_random_mix(builder, seed, random_task_count(seed));
    };
    study.push_back(study_point("random", fmt::format("seed{}", seed), "", build, strategies()));
  }
  return study;
}

}  // namespace fatkernel::bench
