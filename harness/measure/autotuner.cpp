#include "harness/measure/autotuner.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>
#include <nvtx3/nvtx3.hpp>

#include "harness/diagnose/diagnosis.hpp"
#include "harness/measure/suspect_outputs.hpp"
#include "harness/measure/tuner.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/floor.hpp"
#include "harness/model/partitions.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/sharing.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

/// Calls `work` inside an NVTX range, and puts the same name on a fault or a time-out.
template <class Work>
auto named(const std::string& name, Work work) {
  const nvtx3::scoped_range range(name);
  const Doing doing(name);
  try {
    return work();
  } catch (const CudaError& error) {
    throw CudaError(error.code(), name);
  }
}

SampleSource labelled(SampleSource source, const std::string& label) {
  return [source = std::move(source), label] { return named(label, std::cref(source)); };
}

std::span<const std::unique_ptr<PrivateContext>> contexts_for(const Mix& mix,
                                                              const DeviceCode& code,
                                                              const Settings& settings) {
  if (!settings.contexts) return {};
  const ContextDemand demand = demand_for_contexts(mix, code, settings.set_ups);
  return settings.contexts->take(
      demand.contexts, Tracer::scratch_bytes(mix) + (demand.contexts * demand.bytes_each));
}

std::vector<Candidate> list_candidates(const std::vector<Plan>& plans, const Race& race) {
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    Candidate& candidate = candidates.emplace_back(plans[i].summary, plans[i].modelled_us);
    if (i >= race.times_us.size() || race.times_us[i].empty()) continue;
    candidate.raced_us = quantile(race.times_us[i], 0.5);
    candidate.samples = race.times_us[i].size();
  }
  return candidates;
}

/// Empty if a library makes launches, which cannot be counted from outside.
std::optional<std::size_t> count_launches(const Mix& mix, const Plan& plan) {
  if (std::ranges::any_of(mix.tasks, &Task::is<LibraryCall>)) return std::nullopt;
  return std::ranges::count_if(
      plan.steps, [&](const Step& step) { return mix.tasks[step.tasks.front()].launch(); });
}

std::size_t count_hardware_queues() {
  const char* asked = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  const long count = asked != nullptr ? std::strtol(asked, nullptr, 10) : 0;
  return count > 0 ? std::min(count, 32L) : 8;
}

}  // namespace

Autotuner::Autotuner(const Mix& mix, const DeviceCode& code, const DeviceSpec& device,
                     const Settings& settings)
    : code_(code),
      device_(device),
      settings_(settings),
      dependencies_(find_dependencies(mix)),
      memory_(mix, settings.guard_bytes),
      verifier_(memory_, code, stream_.get(), Verifier::default_reference_reads,
                settings.allows_spread) {
  if (settings.warn)
    std::ranges::for_each(find_suspect_outputs(memory_, stream_.get()), settings.warn);
  const Stopwatch stopwatch;
  const Tracer tracer(memory_, code, stream_.get(), device.sm_count);
  timings_ = named("timing each task", [&] { return tracer.time_tasks(); });
  timing_seconds_ = stopwatch.seconds();
}

Problem Autotuner::problem(const DeviceCode& code) const {
  return {memory_.mix(), dependencies_, device_, code.backend, settings_.planner, timings_};
}

ReadyPlan Autotuner::ready(const Plan& plan, const MixMemory& memory,
                           const DeviceCode& code) const {
  return prepare(plan, memory, code, {.self_contained = settings_.self_contained});
}

ReadyPlan Autotuner::verified(const Plan& plan, const DeviceCode& code, bool is_given) const {
  if (!is_given) check_plan(problem(code), plan);
  ReadyPlan work = ready(plan, memory_, code);
  try {
    verifier_.verify(work);
  } catch (const WrongResultError& error) {
    throw WrongResultError(fmt::format("{} (plan: {})", error.what(), plan.summary));
  }
  return work;
}

const Autotuner::VerifiedPlan& Autotuner::verify_once(const Plan& plan, const DeviceCode& code,
                                                      bool is_given) {
  for (const VerifiedPlan& known : verified_) {
    if (known.code == &code && known.plan.runs_like(plan)) return known;
  }
  const Stopwatch stopwatch;
  const double assembled_before = code.backend.assembling_seconds();
  ReadyPlan work = verified(plan, code, is_given);
  const double assembling_seconds = code.backend.assembling_seconds() - assembled_before;
  return verified_.emplace_back(plan, &code, std::move(work),
                                stopwatch.seconds() - assembling_seconds);
}

std::string Autotuner::enter(std::size_t index, const Strategy& strategy,
                             const std::string& label) {
  const Stopwatch stopwatch;
  const DeviceCode& code =
      strategy.by_reference && code_.reference != nullptr ? *code_.reference : code_;
  const Problem own = problem(code);
  if (std::string why = strategy.obstacle_to(own); !why.empty()) return why;
  Entry entry{index, label, &strategy, &code, strategy.plan(own)};
  entry.seconds = timing_seconds_ + stopwatch.seconds();
  if (const auto made = settings_.ready_made.find(strategy.name);
      made != settings_.ready_made.end()) {
    named("verify " + label, [&] { verifier_.verify(made->second); });
    // With no code, no other strategy shares it.
    entry.candidates = {&verified_.emplace_back(entry.plans.at(0), nullptr, made->second, 0)};
    entries_.push_back(std::move(entry));
    return "";
  }
  constexpr std::size_t always_tried = 3;  // Of the planner's own.
  std::size_t modelled = 0;
  std::string why_vetoed;
  while (entry.candidates.size() < entry.plans.size()) {
    const auto next = entry.plans.begin() + std::ssize(entry.candidates);
    const Plan& plan = *next;
    // Half of the budget is kept for the race.
    const bool out_of_time = entry.seconds > settings_.planner.tune_seconds / 2;
    if (plan.modelled_us && modelled >= always_tried && out_of_time) break;
    if (settings_.veto) why_vetoed = settings_.veto(plan, memory_);
    if (!why_vetoed.empty()) {
      entry.plans.erase(next);
      continue;
    }
    if (plan.modelled_us) ++modelled;
    entry.candidates.push_back(
        named("verify " + label, [&] { return &verify_once(plan, code, strategy.is_given); }));
    entry.seconds += entry.candidates.back()->seconds;
  }
  if (entry.candidates.empty()) return why_vetoed;
  entries_.push_back(std::move(entry));
  return "";
}

Round::Round(const Autotuner& autotuner, Cache cache, std::span<Measurement> measurements)
    : autotuner_(autotuner),
      cache_(cache),
      timer_(autotuner.memory_, autotuner.stream_.get(), cache, autotuner.device_),
      testbed_(autotuner.memory_, autotuner.code_, autotuner.verifier_, timer_,
               contexts_for(autotuner.memory_.mix(), autotuner.code_, autotuner.settings_),
               autotuner.settings_.set_ups),
      context_{autotuner.memory_, autotuner.code_,         autotuner.verifier_,         timer_,
               testbed_,          autotuner.stream_.get(), autotuner.settings_.stopping} {
  for (const Autotuner::Entry& entry : autotuner.entries_) {
    try {
      winners_.push_back(tune(entry, measurements[entry.index]));
    } catch (const WrongResultError& error) {
      measurements[entry.index].reject(Status::wrong, error.what());
    }
  }
}

Testbed::SetUps Round::set_up(const Plan& plan, const DeviceCode& code, std::size_t count) {
  const auto ready = [&](const MixMemory& memory, const DeviceCode& loaded) {
    return autotuner_.ready(plan, memory, loaded);
  };
  return testbed_.set_up(plan, code, ready, count);
}

/// One set-up of a plan can be a tenth faster than another, so the closest are timed over several.
void Round::run_off(const Autotuner::Entry& entry, Race& race) {
  const std::vector<std::size_t> closest = closest_candidates(race);
  if (closest.size() < 2) return;
  std::vector<SampleSource> sources;
  for (const std::size_t index : closest) {
    const std::size_t count = (testbed_.set_ups() + 2) / 3;
    sources.push_back(
        labelled(set_up(entry.plans[index], *entry.code, count).source(), entry.label));
  }
  std::vector<double> times_us;
  for (const Samples& samples : sample_in_turns(sources, {.max_seconds = 0})) {
    times_us.push_back(score_us(samples, autotuner_.settings_.planner.objective));
  }
  race.winner = closest[std::ranges::min_element(times_us) - times_us.begin()];
}

Round::Winner Round::tune(const Autotuner::Entry& entry, Measurement& measurement) {
  const Stopwatch stopwatch;
  const Mix& mix = context_.memory.mix();
  std::vector<SampleSource> sources;
  sources.reserve(entry.candidates.size());
  for (const Autotuner::VerifiedPlan* candidate : entry.candidates) {
    const bool must_move = testbed_.has_private_contexts() && candidate->code != nullptr &&
                           !uses_several_streams(mix, candidate->plan);
    const Testbed::SetUps one =
        must_move ? set_up(candidate->plan, *entry.code, 1) : testbed_.adopt(candidate->work);
    sources.push_back(labelled(one.source(), entry.label));
  }
  const PlannerOptions& planner = autotuner_.settings_.planner;
  const auto seconds_left = [&] {
    return planner.tune_seconds - entry.seconds - stopwatch.seconds();
  };
  Race result = race(sources, planner.objective, seconds_left());
  if (testbed_.set_ups() > 1 && seconds_left() > 0) run_off(entry, result);
  const Autotuner::VerifiedPlan& best = *entry.candidates[result.winner];
  Plan plan = entry.plans[result.winner];
  Row& row = measurement.row;
  if (entry.strategy->searches_locally && !autotuner_.settings_.veto) {
    Entrant found = named("search near " + entry.label, [&] {
      return search_near(plan, *entry.code, sources[result.winner],
                         std::min(seconds_left(), planner.tune_seconds / 3));
    });
    plan = std::move(found.plan);
    if (found.speedup > 1) row.search_speedup = found.speedup;
  }
  row.tune_s = entry.seconds + stopwatch.seconds();

  // Set up afresh, so that the winner keeps no luck that it had in the race.
  const Testbed::SetUps set_ups = named("verify " + entry.label, [&] {
    if (best.code == nullptr) return testbed_.adopt(best.work);
    Testbed::SetUps fresh = set_up(plan, *entry.code, testbed_.set_ups());
    fresh.verify();
    return fresh;
  });
  Winner winner{
      entry.label, entry.code, std::move(plan), set_ups, labelled(set_ups.source(), entry.label),
      &measurement};
  if (autotuner_.settings_.contexts && !testbed_.has_private_contexts() &&
      !uses_several_streams(mix, winner.plan)) {
    row.add_note(shared_context_note);
  }
  if (context_.verifier.has_spread()) row.add_note(spread_note);
  winner.is_traceable = best.code != nullptr || !best.work.blocks_host;
  row.plan = winner.plan.summary;
  if (winner.is_traceable) row.launches = count_launches(mix, winner.plan);
  if (entry.strategy->explains) {
    row.explanation = winner.plan.explanation =
        explain(autotuner_.problem(*entry.code), winner.plan);
    measurement.plan = winner.plan;
    measurement.candidates = list_candidates(entry.plans, result);
  }
  return winner;
}

Entrant Round::search_near(const Plan& plan, const DeviceCode& code, const SampleSource& source,
                           double max_seconds) {
  const Problem problem = autotuner_.problem(code);
  const TaskAnalysis analysis(problem);
  const auto start = [&](const Plan& near) { return set_up(near, code, 1).source(); };
  Entrant found = local_search({plan, std::cref(source)}, mutations_for(analysis, plan), start,
                               problem.planner.objective, max_seconds);
  if (found.plan.runs_like(plan)) return {plan, {}};
  found.plan.summary = "tuned from " + found.plan.summary;
  std::ignore = autotuner_.verified(found.plan, code);
  return found;
}

std::vector<std::vector<Samples>> Round::time(std::span<const SampleSource> others) {
  std::vector<SampleSource> sources;
  sources.reserve(winners_.size());
  for (const Winner& winner : winners_) sources.emplace_back(std::cref(winner.source));
  sources.insert(sources.end(), others.begin(), others.end());
  const std::vector<std::vector<Samples>> series = sample_repeatedly(sources, autotuner_.settings_);
  const std::optional<double> floor =
      floor_us(context_.memory.mix(), autotuner_.dependencies_, autotuner_.device_, cache_);
  for (std::size_t i = 0; i < winners_.size(); ++i) {
    winners_[i].measurement->accept(series[i]);
    winners_[i].measurement->row.floor_us = floor;
  }
  if (!autotuner_.settings_.always_queued_ahead &&
      std::ranges::none_of(context_.memory.mix().tasks, &Task::is_copy)) {
    time_free_runs();
  }
  for (const Winner& winner : winners_) {
    if (std::optional<Times>& times = winner.measurement->row.times) {
      const bool on_streams = uses_several_streams(context_.memory.mix(), winner.plan);
      allow_for_reruns(*times, on_streams ? winner.plan.steps.size() : 0);
    }
  }
  return {series.begin() + std::ssize(winners_), series.end()};
}

/// The gate lets all of a plan's streams go at one instant, where the host would start them one by
/// one. If that costs more than the launches do, the free run is what the GPU needs.
void Round::time_free_runs() {
  std::vector<Measurement*> slowed;
  std::vector<SampleSource> sources;
  for (Winner& winner : winners_) {
    if (!is_slowed_by_gate(winner.measurement->row.times.value_or(Times{}))) continue;
    winner.source = labelled(winner.set_ups.source(false), winner.label);
    sources.emplace_back(std::cref(winner.source));
    slowed.push_back(winner.measurement);
  }
  const std::vector<std::vector<Samples>> series = sample_repeatedly(sources, autotuner_.settings_);
  for (std::size_t i = 0; i < slowed.size(); ++i) {
    std::optional<Times>& times = slowed[i]->row.times;
    const double gated_us = times.value_or(Times{}).gpu_us.median;
    slowed[i]->accept(series[i]);
    if (times) times->gated_us = gated_us;
  }
}

void Round::trace(const Winner& winner) {
  const Plan& plan = winner.plan;
  const Mix& mix = context_.memory.mix();
  const Tracer tracer(context_.memory, *winner.code, context_.stream, autotuner_.device_.sm_count);
  Row& row = winner.measurement->row;
  StoppingRule stopping = context_.stopping;
  stopping.max_seconds /= 8;
  TracedRun traced = named("trace " + winner.label, [&] {
    return tracer.trace(plan, row.times.value_or(Times{}), testbed_, stopping);
  });
  if (const std::vector<std::size_t>& granted = winner.set_ups.granted_sms(); !granted.empty()) {
    const std::vector<std::size_t> used = check_disjoint(mix, plan, traced.trace, granted);
    const bool all_held = std::ranges::all_of(
        plan.steps, [](const Step& step) { return step.partition.has_value(); });
    row.plan += fmt::format(", {} granted", fmt::join(granted, " + "));
    // Kernels without PTX leave no trace of their SMs.
    if (std::ranges::count(used, 0) == 0) {
      row.plan += fmt::format(", {} used{}", fmt::join(used, " + "),
                              all_held && used.size() > 1 ? " and disjoint" : "");
    }
  }
  row.sm = sm_metrics(traced.trace);
  const auto unseen = std::ranges::find_if(
      mix.tasks, [](const Task& task) { return task.rewritable() == nullptr && !task.is_copy(); });
  if (row.sm && unseen != mix.tasks.end()) {
    const bool is_named = unseen->graph_node != nullptr || unseen->is_recorded_launch();
    row.add_note(fmt::format("{} has no block trace, so the SM figures leave it out",
                             is_named ? unseen->name : "a " + unseen->what()));
  }
  row.trace_overhead_pct = traced.overhead_pct;
  winner.measurement->trace = std::move(traced.trace);
}

/// The one remedy that a launch can apply by itself.
CarveOutTrial Round::try_one_carve_out(const Winner& winner, const TaskAnalysis& analysis) {
  Plan plan = winner.plan;
  const bool aligned = align_carve_outs(plan.steps, analysis);
  const auto changed =
      std::ranges::find_if(plan.steps, [](const Step& s) { return s.carve_out_pct.has_value(); });
  if (!aligned || changed == plan.steps.end()) return {.settled = true};
  const Testbed::SetUps set_ups = set_up(plan, *winner.code, testbed_.set_ups());
  set_ups.verify();
  const bool gated = winner.measurement->row.times.value_or(Times{}).gated;
  const std::vector<SampleSource> sources = {std::cref(winner.source), set_ups.source(gated)};
  const std::vector<Samples> series = sample_in_turns(sources, context_.stopping);
  const Times before = summarize(series[0]);
  const Times after = summarize(series[1]);
  if (before.gated != after.gated) return {};
  return {true, changed->carve_out_pct.value_or(0), before.gpu_us, after.gpu_us};
}

void Round::find_limits(const Winner& winner, const TaskAnalysis& analysis) {
  Measurement& measurement = *winner.measurement;
  if (!measurement.trace) return;
  Row& row = measurement.row;
  RunFacts facts = gather_facts(analysis, winner.plan, row, count_hardware_queues());
  std::vector<Row> rivals;
  rivals.reserve(winners_.size());
  for (const Winner& other : winners_) rivals.push_back(other.measurement->row);
  add_rivals(rivals, facts);
  row.findings = fatkernel::diagnose(facts, *measurement.trace);
  if (suspects_carve_out(row.findings)) {
    facts.carve_out = try_one_carve_out(winner, analysis);
    row.findings = fatkernel::diagnose(facts, *measurement.trace);
  }
  row.limit = row.findings.front().cause;
  measurement.facts = std::make_shared<RunFacts>(std::move(facts));
}

void Round::diagnose() {
  if (!autotuner_.settings_.traced) return;
  // All are traced first, so that no finding recommends a plan that tracing shows to be wrong.
  for (const Winner& winner : winners_) {
    try {
      if (winner.is_traceable) trace(winner);
    } catch (const WrongResultError& error) {
      const Problem problem = autotuner_.problem(*winner.code);
      const TaskAnalysis analysis(problem);
      const auto kind = std::ranges::find(analysis.kinds(), true, [](const Kind& one) {
        return one.traits.tracing_may_change_bits;
      });
      if (kind == analysis.kinds().end()) {
        winner.measurement->reject(Status::wrong, fmt::format("when traced, {}", error.what()));
      } else {
        winner.measurement->row.add_note(
            fmt::format("it has no trace, since {} rounds differently when traced", kind->kernel));
      }
    }
  }
  for (const Winner& winner : winners_) {
    const Problem problem = autotuner_.problem(*winner.code);
    try {
      named("diagnose " + winner.label, [&] { find_limits(winner, TaskAnalysis(problem)); });
    } catch (const WrongResultError& error) {
      winner.measurement->reject(
          Status::wrong, fmt::format("with one carve-out for all its launches, {}", error.what()));
    }
  }
}

void Round::measure() {
  std::ignore = time({});
  diagnose();
}

}  // namespace fatkernel
