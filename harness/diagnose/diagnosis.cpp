#include "harness/diagnose/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string_view>

#include <fmt/core.h>

#include "harness/diagnose/evidence.hpp"

namespace fatkernel {
namespace {

// docs/diagnosis.md states these thresholds.
constexpr std::size_t most_findings = 3;
constexpr double least_pct = 20;
constexpr double least_carve_out_pct = 5;  // A trial settles it, and its effects may be far longer.
constexpr double slow_host_ratio = 1.2;
constexpr double most_overhead_pct = 50;
constexpr double least_overhead_pct = -33;  // The same ratio, the other way.

struct Sighting {
  Attribution attribution;
  const SmSample* sample;
};

/// Speaks of the kernel that ran in most of the samples.
Charge sum_up(const RunFacts& facts, const std::vector<Sighting>& sightings, double pct_each) {
  const auto count = static_cast<double>(sightings.size());
  Charge charge{sightings.front().attribution, pct_each * count};
  std::map<std::string_view, std::vector<Attribution>> by_kernel;
  for (const auto& [attribution, sample] : sightings) {
    charge.busy_sms += static_cast<double>(sample->sms.size()) / count;
    charge.load.add(sample->mean, 1 / count);
    charge.bus_share += sample->bus_share / count;
    charge.arithmetic_share += sample->arithmetic_share / count;
    if (attribution.task) by_kernel[facts.tasks[*attribution.task].what].push_back(attribution);
  }
  std::size_t most = 0;
  for (const auto& [kernel, blames] : by_kernel) {
    if (blames.size() <= most) continue;
    most = blames.size();
    charge.typical = blames[most / 2];
  }
  return charge;
}

/// A launch that was kept waiting ends late. The samples in which it then runs with the GPU half
/// empty are the wait's effect, and are not charged to another cause.
class LateLanes {
 public:
  LateLanes(const RunFacts& facts, const Schedule& schedule, double sample_us)
      : facts_(facts), schedule_(schedule) {
    const CarveOutTrial& trial = facts.carve_out;
    if (trial.helped())
      saved_samples_ = (trial.before_us.median - trial.after_us.median) / sample_us;
  }

  /// Takes the samples in order.
  bool explain(const Attribution& attribution, double now_us) {
    const auto is = [&](auto... causes) { return ((attribution.cause == causes) || ...); };
    if (is(Cause::hardware_queues)) {
      hold_up_every_waiting_lane(now_us);
    } else if (attribution.waiting) {
      Wait& wait = waits_[facts_.steps[*attribution.waiting].lane];
      const bool had_room = is(Cause::carve_out);
      wait.had_room = wait.had_room || had_room;
      if (had_room ||
          is(Cause::block_slots, Cause::registers, Cause::shared_memory, Cause::stream_order)) {
        ++wait.samples;
      }
      if (is(Cause::carve_out)) --saved_samples_;
    }
    if (!attribution.task) return false;
    Wait& wait = waits_[facts_.steps[schedule_.step_of[*attribution.task]].lane];
    // After a wait for room, a tail is still worth a word: that launch could have gone first.
    const bool follows = is(Cause::few_blocks, Cause::unclear) ||
                         (wait.had_room && is(Cause::long_tail, Cause::dependency_chain));
    if (!follows || (wait.samples <= 0 && (!wait.had_room || saved_samples_ <= 0))) return false;
    --wait.samples;
    if (wait.had_room) --saved_samples_;
    return true;
  }

 private:
  struct Wait {
    int samples = 0;
    bool had_room = false;
  };

  void hold_up_every_waiting_lane(double now_us) {
    for (StepId id = 0; id < facts_.steps.size(); ++id) {
      if (schedule_.steps[id].ready_us > now_us || schedule_.steps[id].start_us <= now_us) continue;
      Wait& wait = waits_[facts_.steps[id].lane];
      wait = {wait.samples + 1, true};
    }
  }

  const RunFacts& facts_;
  const Schedule& schedule_;
  std::map<std::size_t, Wait> waits_;
  double saved_samples_ = 0;  // What one carve-out saved in its trial, less what it has explained.
};

/// Shares the run's time out among the causes. The greatest comes first.
std::vector<Charge> find_charges(const RunFacts& facts, const Schedule& schedule) {
  const std::vector<SmSample> samples = sample_sms(facts, schedule);
  std::map<Cause, std::vector<Sighting>> sightings;
  const double sample_us = schedule.end_us / static_cast<double>(samples.size());
  LateLanes late_lanes(facts, schedule, sample_us);
  const std::vector<Progress> progress = find_progress(facts, schedule, samples);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Attribution attribution = attribute(facts, schedule, samples[i], progress[i]);
    if (!late_lanes.explain(attribution, samples[i].us))
      sightings[attribution.cause].push_back({attribution, &samples[i]});
  }
  // The events also see the time before the first block and after the last. One launch's worth of
  // that is beyond saving.
  const double traced_us = facts.times.gpu_us.median * (1 + (facts.trace_overhead_pct / 100));
  const double total_us = std::max(traced_us, schedule.end_us);
  const double outside_us = std::max(total_us - schedule.end_us - facts.device.launch_us, 0.0);

  std::vector<Charge> charges;
  charges.reserve(sightings.size() + 1);
  for (const auto& [cause, seen] : sightings) {
    charges.push_back(sum_up(facts, seen, 100 * sample_us / total_us));
  }
  const bool all_seen = std::ranges::all_of(schedule.steps, &Span::seen);
  const Cause outside = all_seen && facts.steps.size() > 1 ? Cause::launch_bound : Cause::unclear;
  auto charge =
      std::ranges::find(charges, outside, [](const Charge& c) { return c.typical.cause; });
  if (charge == charges.end()) charge = charges.insert(charge, Charge{{outside}});
  charge->pct += 100 * outside_us / total_us;
  std::ranges::stable_sort(charges, std::greater(), &Charge::pct);
  return charges;
}

Finding distrust_trace(const RunFacts& facts) {
  const double pct = facts.trace_overhead_pct;
  return unclear_because(
      fmt::format("Tracing made the run {:.0f}% {}, so the trace shows a different run.",
                  std::abs(pct), pct > 0 ? "longer" : "shorter"));
}

std::vector<Finding> diagnose_gpu_time(const RunFacts& facts, const Trace& trace) {
  if (facts.times.gpu_us.median < brief_us(facts.device)) {
    return {describe_near_floor(facts)};
  }
  if (std::ranges::all_of(facts.tasks, &KnownTask::is_copy)) {
    return {describe_copies("It has nothing but copies.")};
  }
  if (trace.tasks.empty()) {
    return {unclear_because("It has only copies, fills and library calls, which leave no trace.")};
  }
  if (facts.trace_overhead_pct < least_overhead_pct) return {distrust_trace(facts)};
  const Schedule schedule(facts, trace);
  if (schedule.end_us <= 0) return {unclear_because("No block lasted a step of the GPU's clock.")};
  std::vector<Charge> charges = find_charges(facts, schedule);
  std::erase_if(charges, [](const Charge& charge) {
    return charge.pct <
           (charge.typical.cause == Cause::carve_out ? least_carve_out_pct : least_pct);
  });

  // Events around each copy cost a few microseconds, which hides nothing about the kernels.
  if (facts.trace_overhead_pct > most_overhead_pct && trace.timeline.empty()) {
    // Tracing weighs most on tiny blocks, and changes neither their size nor their number.
    std::erase_if(charges, [](const Charge& c) { return c.typical.cause != Cause::block_slots; });
    if (charges.empty()) return {distrust_trace(facts)};
  }
  if (charges.empty()) {
    return {unclear_because(fmt::format("No one cause takes {}% of the run.", least_pct))};
  }
  std::vector<Finding> findings;
  for (const Charge& charge : charges) {
    // Beside a cause that has a remedy, these two would tell nothing.
    const Cause cause = charge.typical.cause;
    if (cause == Cause::unclear && !findings.empty()) continue;
    if (cause == Cause::brief_tail && (!findings.empty() || &charge != &charges.back())) continue;
    Finding finding = describe(facts, schedule, charge);
    if (std::ranges::count(findings, finding.cause, &Finding::cause) > 0) continue;
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

std::vector<Finding> diagnose(const RunFacts& facts, const Trace& trace) {
  std::vector<Finding> findings = diagnose_gpu_time(facts, trace);
  // The gate hides the host's pace from the trace.
  const Times& times = facts.times;
  if (times.gated && std::ranges::count_if(facts.steps, &KnownStep::is_launch) > 1 &&
      times.submit_us > slow_host_ratio * times.gpu_us.median) {
    Finding host = describe_slow_host(facts);
    std::erase_if(findings, [&](const Finding& finding) {
      if (finding.cause == host.cause) host.evidence += ' ' + finding.evidence;
      return finding.cause == host.cause || finding.cause == "none" || finding.cause == "unclear";
    });
    findings.insert(findings.begin(), std::move(host));
  }
  findings.resize(std::min(findings.size(), most_findings));
  return findings;
}

bool suspects_carve_out(const std::vector<Finding>& findings) {
  return std::ranges::count(findings, "carve-out", &Finding::cause) > 0;
}

}  // namespace fatkernel
