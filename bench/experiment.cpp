#include "bench/experiment.hpp"

#include <algorithm>

namespace fatkernel::bench {

bool Experiment::runs(const std::string& strategy) const {
  return std::ranges::count(strategies, strategy, &Strategy::name) > 0;
}

Experiment mix_experiment(const char* name, void (*add_tasks)(MixBuilder&), FindCode code) {
  return {.prefix = name,
          .table = mixes_table,
          .mix = name,
          .build = [add_tasks](MixBuilder& builder, const DeviceSpec&) { add_tasks(builder); },
          .code = code};
}

}  // namespace fatkernel::bench
