// Why do my seven streams barely overlap? A CT scan's views are each uploaded, given the bias add
// and perhaps copied back. The copies take far longer than the kernels, so the bare copies are the
// time to reach.
#include <set>

#include <fmt/core.h>

#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/runtime/device.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t views = 200;
constexpr unsigned width = 688;
constexpr std::size_t projection_size = std::size_t{width} * 384;

/// The tasks stand stage by stage: all uploads, all kernels, and perhaps all downloads.
void add_scan(MixBuilder& builder, bool copy_back) {
  const Range scan = builder.input("scan", views * projection_size, Space::pinned);
  const Range bias = builder.input("bias", projection_size);
  const Range in = builder.output("in", scan.size);
  const Range out = builder.output("out", scan.size);
  for (std::size_t i = 0; i < views; ++i) builder.copy(scan.part(i, views), in.part(i, views));
  for (std::size_t i = 0; i < views; ++i) {
    builder.add(view_bias_add_task(fmt::format("bias_add[{}]", i), width, in.part(i, views), bias,
                                   out.part(i, views)));
  }
  if (!copy_back) return;
  const Range result = builder.output("result", scan.size, Space::pinned);
  for (std::size_t i = 0; i < views; ++i) builder.copy(out.part(i, views), result.part(i, views));
}

constexpr std::size_t kernel_stage = 1;
std::size_t count_stages(const Mix& mix) { return mix.tasks.size() / views; }

/// As it is usually written: each view goes through all its stages on the next stream.
Strategy round_robin(const std::string& name, std::size_t streams, bool as_graph = false) {
  return one_plan(name, [=](const Problem& problem) {
    Plan plan{fmt::format("round robin over {}", streams), {}, as_graph};
    for (std::size_t view = 0; view < views; ++view) {
      for (std::size_t stage = 0; stage < count_stages(problem.mix); ++stage) {
        plan.steps.push_back({.tasks = {(stage * views) + view}, .lane = view % streams});
      }
    }
    return plan;
  });
}

/// A stream for each stage, so that no upload ever stands behind a kernel or a download, and one
/// copy for a batch of views. Large batches save calls, but the first and last are not overlapped.
Plan in_batches(const Problem& problem, std::size_t batch, bool fat) {
  std::vector<Step> steps;
  for (std::size_t first = 0; first < views; first += batch) {
    for (std::size_t stage = 0; stage < count_stages(problem.mix); ++stage) {
      const std::size_t per_step = stage == kernel_stage && !fat ? 1 : batch;
      for (std::size_t view = first; view < first + batch; view += per_step) {
        steps.push_back({.tasks = task_run((stage * views) + view, per_step), .lane = stage});
      }
    }
  }
  return linked_plan(fmt::format("batches of {}", batch), steps, problem.dependencies);
}

Strategy batched(const char* name, bool fat, bool as_graph = false) {
  return {name, [=](const Problem& problem) {
            std::vector<Plan> plans;
            for (const std::size_t batch : {4, 8, 20}) {
              plans.emplace_back(in_batches(problem, batch, fat)).as_graph = as_graph;
            }
            return plans;
          }};
}

/// Its copies are the yardstick: the whole scan in one copy each way, both at once.
Plan in_one_batch(const Mix& mix, const Plan& /*timed*/) {
  Plan plan;
  for (std::size_t stage = 0; stage < count_stages(mix); ++stage) {
    plan.steps.push_back({.tasks = task_run(stage * views, views), .lane = stage});
  }
  return plan;
}

void add_figures(const MeasurementContext& /*context*/, std::span<const Subject> subjects) {
  for (const auto& [plan, work, row] : subjects) {
    std::set<std::size_t> lanes;
    for (const Step& step : plan.steps) lanes.insert(step.lane);
    const double bare_us = row.extras.at("copies_us");
    row.extras = {{"streams", lanes.size()},
                  {"copy_engines", copy_engines()},
                  {"bare_copies_us", bare_us},
                  {"bare_kernels_us", row.extras.at("kernels_us")},
                  {"over_bare_pct", 100 * ((row.times.value().gpu_us.median / bare_us) - 1)}};
  }
}

void configure_ct_pipeline(StudySettings& settings) {
  settings.baselines_of = in_one_batch;
  settings.follow_up = add_figures;
  settings.stopping.max_seconds *= 10;  // A round of samples takes up to 0.25 s.
}

}  // namespace

std::vector<Experiment> ct_pipeline_study() {
  std::vector<Strategy> variants = {round_robin(baseline_strategy, 1)};
  for (const std::size_t streams : {2, 3, 4, 7, 16, 32}) {
    variants.push_back(round_robin(fmt::format("streams{}", streams), streams));
  }
  variants.insert(variants.end(), {round_robin("graph", 7, true), batched("batched", false),
                                   batched("fat", true), batched("fat_graph", true, true)});
  std::vector<Experiment> study;
  for (const bool copy_back : {false, true}) {
    Experiment& point = study.emplace_back(study_point(
        "ct_pipeline", copy_back ? "ct_round_trip" : "ct_upload", "",
        [=](MixBuilder& builder, const DeviceSpec&) { add_scan(builder, copy_back); }, variants,
        configure_ct_pipeline));
    point.timelines = {baseline_strategy, "streams7", "fat"};
  }
  return study;
}

}  // namespace fatkernel::bench
