#include "harness/measure/overlap.hpp"

#include <vector>

#include "harness/plan/lanes.hpp"

namespace fatkernel {

void verify_halves(const Rig& rig, const Enqueue& kernels, const Enqueue& others) {
  rig.verifier.reset();
  for (const Enqueue* half : {&others, &kernels, &others}) (*half)(rig.stream);
  rig.verifier.check_outputs();
}

void add_overlap(const std::string& others_column, const Rig& rig,
                 std::span<const Subject> subjects) {
  std::vector<std::function<Sample()>> sources = {rig.timer.source([](cudaStream_t) {})};
  for (const Subject& subject : subjects) {
    const auto [kernel_plan, other_plan] = split_off_kernels(rig.memory.mix(), subject.plan);
    const Enqueue kernels = prepare(kernel_plan, rig.memory, rig.fuser);
    const Enqueue others = prepare(other_plan, rig.memory, rig.fuser);
    verify_halves(rig, kernels, others);
    sources.push_back(rig.timer.source(kernels));
    sources.push_back(rig.timer.source(others));
  }
  const std::vector<Samples> series = sample_in_turns(sources, rig.stopping);
  const auto median_us = [&](std::size_t i) { return summarize(series[i]).gpu_us.median; };
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    Row& row = subjects[i].row;
    const Overlap overlap{row.times.value().gpu_us.median, median_us((2 * i) + 1),
                          median_us((2 * i) + 2), median_us(0)};
    row.extras["kernels_us"] = overlap.kernels_us;
    row.extras[others_column] = overlap.others_us;
    if (overlap.others_us > overlap.nothing_us) row.extras["hidden_pct"] = overlap.hidden_pct();
  }
}

}  // namespace fatkernel
