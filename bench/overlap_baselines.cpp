#include "bench/overlap_baselines.hpp"

#include <algorithm>

namespace fatkernel::bench {

std::pair<Plan, Plan> split_off_kernels(const Mix& mix, const Plan& plan) {
  const auto is_kernel = [&](StepId id) { return plan.steps[id].is_rewritable(mix); };
  std::pair parts(plan, plan);
  parts.first.steps.clear();
  parts.second.steps.clear();
  std::vector<StepId> place_in_part;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    std::vector<Step>& part = (is_kernel(id) ? parts.first : parts.second).steps;
    place_in_part.push_back(part.size());
    std::vector<StepId>& after = part.emplace_back(plan.steps[id]).after;
    std::erase_if(after, [&](StepId earlier) { return is_kernel(earlier) != is_kernel(id); });
    for (StepId& earlier : after) earlier = place_in_part[earlier];
  }
  return parts;
}

void OverlapBaselines::add(const Plan& plan, Row& row) {
  for (Entry& entry : entries_) {
    if (!entry.plan.runs_like(plan)) continue;
    entry.rows.push_back(&row);
    return;
  }
  const auto [kernel_plan, other_plan] = split_off_kernels(context_.memory.mix(), plan);
  const ReadyPlan kernels = prepare(kernel_plan, context_.memory, context_.code);
  const ReadyPlan others = prepare(other_plan, context_.memory, context_.code);
  context_.verifier.reset();
  for (const ReadyPlan* half : {&others, &kernels, &others}) (*half)(context_.stream);
  context_.verifier.check_outputs();

  const auto source_of = [&](const Plan& part) {
    const auto ready = [&](const MixMemory& memory, const DeviceCode& code) {
      return prepare(part, memory, code);
    };
    return context_.testbed.set_up(plan, context_.code, ready, context_.testbed.set_ups()).source();
  };
  if (sources_.empty()) sources_.push_back(context_.testbed.adopt({[](cudaStream_t) {}}).source());
  entries_.push_back({plan, sources_.size(), {&row}});
  sources_.push_back(source_of(kernel_plan));
  sources_.push_back(source_of(other_plan));
}

void OverlapBaselines::report(std::span<const std::vector<Samples>> series) const {
  const auto median_us = [&](std::size_t i) { return summarize(pool(series[i])).gpu_us.median; };
  const bool has_copies = std::ranges::any_of(context_.memory.mix().tasks, &Task::is_copy);
  for (const Entry& entry : entries_) {
    for (Row* row : entry.rows) {
      if (!row->times) continue;
      const BaselineTimes times{median_us(entry.first_source), median_us(entry.first_source + 1),
                                median_us(0)};
      row->extras.merge(overlap_figures(row->times->gpu_us.median, times,
                                        has_copies ? "copies_us" : "library_us"));
    }
  }
}

std::map<std::string, double> overlap_figures(double together_us, const BaselineTimes& times,
                                              const std::string& others_column) {
  std::map<std::string, double> figures = {{"kernels_us", times.kernels_us},
                                           {others_column, times.others_us},
                                           {"events_us", times.events_us}};
  const double others_us = times.others_us - times.events_us;
  if (others_us <= 0) return figures;
  figures["hidden_pct"] = 100 * (1 - ((together_us - times.kernels_us) / others_us));
  figures["hidden_limit_pct"] =
      std::min(100 * (times.kernels_us - times.events_us) / others_us, 100.0);
  return figures;
}

}  // namespace fatkernel::bench
