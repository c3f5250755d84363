#include "harness/measure/halves.hpp"

#include <algorithm>

#include "harness/plan/lanes.hpp"

namespace fatkernel {

void Halves::add(const Plan& plan, Row& row) {
  for (Entry& entry : entries_) {
    if (!entry.plan.runs_like(plan)) continue;
    entry.rows.push_back(&row);
    return;
  }
  const auto [kernel_plan, other_plan] = split_off_kernels(rig_.memory.mix(), plan);
  const ReadyPlan kernels = prepare(kernel_plan, rig_.memory, rig_.fuser);
  const ReadyPlan others = prepare(other_plan, rig_.memory, rig_.fuser);
  rig_.verifier.reset();
  for (const ReadyPlan* half : {&others, &kernels, &others}) (*half)(rig_.stream);
  rig_.verifier.check_outputs();

  if (sources_.empty()) sources_.push_back(rig_.timer.source({[](cudaStream_t) {}}));
  entries_.push_back({plan, sources_.size(), {&row}});
  sources_.push_back(rig_.timer.source(kernels));
  sources_.push_back(rig_.timer.source(others));
}

void Halves::report(std::span<const std::vector<Samples>> series) const {
  const auto median_us = [&](std::size_t i) { return summarize(pool(series[i])).gpu_us.median; };
  const bool has_copies = std::ranges::any_of(rig_.memory.mix().tasks, &Task::is_copy);
  for (const Entry& entry : entries_) {
    for (Row* row : entry.rows) {
      if (!row->times) continue;
      row->extras["events_us"] = median_us(0);
      row->extras["kernels_us"] = median_us(entry.first_source);
      row->extras[has_copies ? "copies_us" : "library_us"] = median_us(entry.first_source + 1);
    }
  }
}

void add_hidden_share(const Times& times, Row& row) {
  auto& extras = row.extras;
  // The events' own cost is in every time, and cancels in the other difference.
  const double others_us =
      extras.at(extras.contains("copies_us") ? "copies_us" : "library_us") - extras.at("events_us");
  if (others_us <= 0) return;
  extras["hidden_pct"] = 100 * (1 - ((times.gpu_us.median - extras.at("kernels_us")) / others_us));
  const double kernels_us = extras.at("kernels_us") - extras.at("events_us");
  extras["hidden_limit_pct"] = std::min(100 * kernels_us / others_us, 100.0);
}

}  // namespace fatkernel
