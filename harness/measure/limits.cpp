#include "harness/measure/limits.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "harness/diagnose/diagnosis.hpp"
#include "harness/plan/sharing.hpp"

namespace fatkernel {
namespace {

std::size_t count_hardware_queues() {
  const char* asked = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  const long count = asked != nullptr ? std::strtol(asked, nullptr, 10) : 0;
  return count > 0 ? std::min(count, 32L) : 8;
}

CarveOutTrial try_one_carve_out(const MeasurementContext& context, const TaskAnalysis& analysis,
                                Plan plan, const std::function<Sample()>& source) {
  const bool aligned = align_carve_outs(plan.steps, analysis);
  const auto changed =
      std::ranges::find_if(plan.steps, [](const Step& s) { return s.carve_out_pct.has_value(); });
  if (!aligned || changed == plan.steps.end()) return {.settled = true};
  const ReadyPlan work = prepare(plan, context.memory, context.fuser);
  context.verifier.verify(work);
  const std::vector<std::function<Sample()>> sources = {std::cref(source),
                                                        context.timer.source(work)};
  const std::vector<Samples> series = sample_in_turns(sources, context.stopping);
  const Times before = summarize(series[0]);
  const Times after = summarize(series[1]);
  if (before.gated != after.gated) return {};
  return {true, changed->carve_out_pct.value_or(0), before.gpu_us, after.gpu_us};
}

}  // namespace

void find_limits(const MeasurementContext& context, const TaskAnalysis& analysis, const Plan& plan,
                 const std::function<Sample()>& source, Measurement& measurement) {
  if (!measurement.trace) return;
  Row& row = measurement.row;
  RunFacts facts = gather_facts(analysis, plan, row, count_hardware_queues());
  row.findings = diagnose(facts, *measurement.trace);
  if (suspects_carve_out(row.findings)) {
    facts.carve_out = try_one_carve_out(context, analysis, plan, source);
    row.findings = diagnose(facts, *measurement.trace);
  }
  row.limit = row.findings.front().cause;
  measurement.facts = std::make_shared<RunFacts>(std::move(facts));
}

}  // namespace fatkernel
