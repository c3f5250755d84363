#include "harness/measure/autotuner.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <nvtx3/nvtx3.hpp>

#include "harness/measure/limits.hpp"
#include "harness/measure/overlap_baselines.hpp"
#include "harness/measure/suspect_outputs.hpp"
#include "harness/measure/tuner.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/floor.hpp"
#include "harness/model/partitions.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

using Source = std::function<Sample()>;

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

Source source_of(const ReadyPlan& work, Timer& timer, const std::string& label) {
  return [source = timer.source(work), label] { return named(label, std::cref(source)); };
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

/// Empty if the plan calls a library, whose launches cannot be counted from outside.
std::optional<std::size_t> count_launches(const Mix& mix, const Plan& plan) {
  if (std::ranges::any_of(mix.tasks, &Task::is_library_call)) return std::nullopt;
  return std::ranges::count_if(plan.steps, [&](const Step& step) { return step.is_kernel(mix); });
}

}  // namespace

Autotuner::Autotuner(const Mix& mix, const Fuser& fuser, const DeviceSpec& device,
                     const Settings& settings)
    : fuser_(fuser),
      device_(device),
      settings_(settings),
      dependencies_(find_dependencies(mix)),
      memory_(mix, settings.guard_bytes),
      verifier_(memory_, fuser, stream_.get()),
      tracer_(memory_, fuser, verifier_, stream_.get(), device.sm_count) {
  if (settings.warn)
    std::ranges::for_each(find_suspect_outputs(memory_, stream_.get()), settings.warn);
  const Stopwatch stopwatch;
  timings_ = named("timing each task", [&] { return tracer_.time_tasks(); });
  timing_seconds_ = stopwatch.seconds();
}

Problem Autotuner::problem() const {
  return {memory_.mix(), dependencies_, device_, fuser_, settings_.planner, timings_};
}

ReadyPlan Autotuner::ready(const Plan& plan) const {
  return settings_.make_ready ? settings_.make_ready(plan, memory_, fuser_)
                              : prepare(plan, memory_, fuser_);
}

ReadyPlan Autotuner::verified(const Plan& plan) const {
  check_plan(problem(), plan);
  ReadyPlan work = ready(plan);
  try {
    verifier_.verify(work);
  } catch (const WrongResultError& error) {
    throw WrongResultError(fmt::format("{} (plan: {})", error.what(), plan.summary));
  }
  return work;
}

const Autotuner::Entry& Autotuner::entry_for(const Plan& plan) {
  for (const Entry& known : entries_) {
    if (known.plan.runs_like(plan)) return known;
  }
  const Stopwatch stopwatch;
  const double assembled_before = fuser_.assembling_seconds();
  ReadyPlan work = verified(plan);
  const double assembling_seconds = fuser_.assembling_seconds() - assembled_before;
  return entries_.emplace_back(plan, std::move(work), stopwatch.seconds() - assembling_seconds);
}

void Autotuner::enter(std::size_t index, const Strategy& strategy, const std::string& label) {
  const Stopwatch stopwatch;
  Contender contender{index, label, &strategy, strategy.plan(problem())};
  contender.seconds = timing_seconds_ + stopwatch.seconds();
  if (const auto made = settings_.ready_made.find(strategy.name);
      made != settings_.ready_made.end()) {
    named("verify " + label, [&] { verifier_.verify(made->second); });
    contender.entries = {&ready_made_.emplace_back(contender.plans.at(0), made->second, 0)};
    contenders_.push_back(std::move(contender));
    return;
  }
  constexpr std::size_t always_tried = 3;  // Of the planner's own.
  std::size_t modelled = 0;
  for (const Plan& plan : contender.plans) {
    // Half of the budget is kept for the race.
    const bool out_of_time = contender.seconds > settings_.planner.tune_seconds / 2;
    if (plan.modelled_us && ++modelled > always_tried && out_of_time) break;
    contender.entries.push_back(named("verify " + label, [&] { return &entry_for(plan); }));
    contender.seconds += contender.entries.back()->seconds;
  }
  contenders_.push_back(std::move(contender));
}

Autotuner::Finalist Autotuner::tune(const Contender& contender, Timer& timer,
                                    Measurement& measurement) const {
  const Stopwatch stopwatch;
  std::vector<Source> sources;
  sources.reserve(contender.entries.size());
  for (const Entry* entry : contender.entries) {
    sources.push_back(source_of(entry->work, timer, contender.label));
  }
  const PlannerOptions& planner = settings_.planner;
  const auto seconds_left = [&] {
    return planner.tune_seconds - contender.seconds - stopwatch.seconds();
  };
  const Race result = race(sources, planner.objective, seconds_left());
  Finalist finalist{&contender, contender.plans[result.winner],
                    contender.entries[result.winner]->work, std::move(sources[result.winner])};
  if (contender.strategy->searches_locally) {
    named("polish " + contender.label, [&] {
      search_near_winner(finalist, timer, std::min(seconds_left(), planner.tune_seconds / 3));
    });
  }
  Row& row = measurement.row;
  row.tune_s = contender.seconds + stopwatch.seconds();
  row.plan = finalist.plan.summary;
  row.launches = count_launches(memory_.mix(), finalist.plan);
  if (contender.strategy->explains) {
    row.explanation = finalist.plan.explanation = explain(problem(), finalist.plan);
    measurement.plan = finalist.plan;
    measurement.candidates = list_candidates(contender.plans, result);
  }
  return finalist;
}

void Autotuner::search_near_winner(Finalist& finalist, Timer& timer, double max_seconds) const {
  const Problem analysed = problem();
  const TaskAnalysis analysis(analysed);
  const auto start = [&](const Plan& plan) { return timer.source(ready(plan)); };
  Plan plan = local_search({finalist.plan, std::cref(finalist.source)},
                           mutations_for(analysis, finalist.plan), start,
                           settings_.planner.objective, max_seconds)
                  .plan;
  if (plan.runs_like(finalist.plan)) return;
  // Built afresh, so that it keeps no luck in where its tables happened to lie.
  plan.summary = "polished from " + plan.summary;
  finalist.work = verified(plan);
  finalist.plan = std::move(plan);
  finalist.source = source_of(finalist.work, timer, finalist.contender->label);
}

void Autotuner::trace(const Finalist& finalist, Timer& timer, Measurement& measurement) const {
  const Plan& plan = finalist.plan;
  TracedRun traced = named("trace " + finalist.contender->label, [&] {
    return tracer_.trace(plan, finalist.source, timer, settings_.stopping.max_seconds / 4);
  });
  Row& row = measurement.row;
  if (const std::vector<std::size_t>& granted = finalist.work.granted_sms; !granted.empty()) {
    const std::vector<std::size_t> used =
        check_disjoint(memory_.mix(), plan, traced.trace, granted);
    const bool all_held = std::ranges::all_of(
        plan.steps, [](const Step& step) { return step.partition.has_value(); });
    row.plan +=
        fmt::format(", {} granted, {} used{}", fmt::join(granted, " + "), fmt::join(used, " + "),
                    all_held && used.size() > 1 ? " and disjoint" : "");
  }
  row.sm = sm_metrics(traced.trace);
  const std::vector<Task>& tasks = memory_.mix().tasks;
  const auto unseen = std::ranges::find_if(
      tasks, [](const Task& task) { return task.launch() == nullptr && !task.is_copy(); });
  if (row.sm && unseen != tasks.end()) {
    row.add_note(fmt::format("a {} has no block trace, so the SM figures leave it out",
                             unseen->is_library_call() ? "library call" : "fill"));
  }
  row.trace_overhead_pct = traced.overhead_pct;
  measurement.trace = std::move(traced.trace);
}

void Autotuner::look_inside(std::span<const Finalist> finalists, const MeasurementContext& context,
                            std::span<Measurement> measurements) const {
  const Problem analysed = problem();
  const TaskAnalysis analysis(analysed);
  for (const Finalist& finalist : finalists) {
    Measurement& measurement = measurements[finalist.contender->index];
    const char* when = "when traced";
    try {
      trace(finalist, context.timer, measurement);
      when = "with one carve-out for all its launches";
      named("diagnose " + finalist.contender->label,
            [&] { find_limits(context, analysis, finalist.plan, finalist.source, measurement); });
    } catch (const WrongResultError& error) {
      const auto kind = std::ranges::find(analysis.kinds(), true, [](const Kind& one) {
        return one.traits.tracing_may_change_bits;
      });
      if (kind == analysis.kinds().end() || measurement.trace) {
        measurement.reject(Status::wrong, fmt::format("{}, {}", when, error.what()));
      } else {
        measurement.row.add_note(
            fmt::format("it has no trace, since {} rounds differently when traced", kind->kernel));
      }
    }
  }
}

void Autotuner::follow_up(std::span<const Finalist> finalists, const MeasurementContext& context,
                          std::span<Measurement> measurements) const {
  std::vector<Subject> subjects;
  std::vector<Measurement*> owners;
  for (const Finalist& finalist : finalists) {
    Measurement& measurement = measurements[finalist.contender->index];
    if (measurement.row.status != Status::ok) continue;
    subjects.push_back({finalist.plan, finalist.work, measurement.row});
    owners.push_back(&measurement);
  }
  if (subjects.empty()) return;
  try {
    named("studying " + subjects.front().row.mix, [&] {
      settings_.follow_up(context, subjects);
      for (const Subject& subject : subjects) verifier_.verify(subject.work);
    });
  } catch (const WrongResultError& error) {
    const std::string reason = fmt::format("in the study's own runs, {}", error.what());
    for (Measurement* owner : owners) owner->reject(Status::wrong, reason);
  } catch (const UnsupportedError& error) {
    for (Measurement* owner : owners) owner->reject(Status::skipped, error.what());
  }
}

void Autotuner::measure(Cache cache, std::span<Measurement> measurements) const {
  Timer timer(memory_, stream_.get(), cache, device_);
  const MeasurementContext context{memory_, fuser_,        verifier_,
                                   timer,   stream_.get(), settings_.stopping};
  OverlapBaselines halves(context);
  std::vector<Finalist> finalists;
  std::vector<Source> sources;
  for (const Contender& contender : contenders_) {
    Measurement& measurement = measurements[contender.index];
    try {
      Finalist finalist = tune(contender, timer, measurement);
      if (settings_.baselines_of) {
        halves.add(settings_.baselines_of(memory_.mix(), finalist.plan), measurement.row);
      }
      finalists.push_back(std::move(finalist));
    } catch (const WrongResultError& error) {
      measurement.reject(Status::wrong, error.what());
    }
  }
  sources.reserve(finalists.size());
  for (const Finalist& finalist : finalists) sources.emplace_back(std::cref(finalist.source));
  sources.insert(sources.end(), halves.sources().begin(), halves.sources().end());
  const std::vector<std::vector<Samples>> series = sample_repeatedly(sources, settings_);

  const std::optional<double> floor = floor_us(memory_.mix(), dependencies_, device_, cache);
  for (std::size_t i = 0; i < finalists.size(); ++i) {
    Measurement& measurement = measurements[finalists[i].contender->index];
    measurement.accept(series[i]);
    measurement.row.floor_us = floor;
  }
  if (settings_.traced) look_inside(finalists, context, measurements);
  halves.report(std::span(series).subspan(finalists.size()));
  if (settings_.follow_up) follow_up(finalists, context, measurements);
}

}  // namespace fatkernel
