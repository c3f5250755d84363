// Does the order in which copies and kernels are issued matter? Each stream uploads a matrix and
// multiplies it by one that stays on the GPU. The two take about as long as each other.
#include <cstdint>

#include <fmt/core.h>

#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/plan/lanes.hpp"

namespace fatkernel::bench {
namespace {

constexpr int side = 2048;
constexpr std::size_t matrix = std::size_t{side} * side;
constexpr std::size_t pieces_per_input = 32;  // Of 512 KiB. In one step they make one copy.

/// Where the kernel's one-word parameter comes from.
enum class Parameter : std::uint8_t { resident, copied, mapped };

/// A job's tasks are its pieces, perhaps the parameter's copy, and the kernel.
void add_jobs(MixBuilder& builder, std::size_t jobs, Parameter parameter) {
  const Range b = builder.input("b", matrix);
  for (std::size_t job = 0; job < jobs; ++job) {
    const auto name = [&](const char* what) { return fmt::format("{}[{}]", what, job); };
    const Range host_a = builder.input(name("host_a"), matrix, Space::pinned);
    const Range a = builder.output(name("a"), matrix);
    for (std::size_t i = 0; i < pieces_per_input; ++i)
      builder.copy(host_a.part(i, pieces_per_input), a.part(i, pieces_per_input));
    Range alpha = builder.input(name("alpha"), 1,
                                parameter == Parameter::resident ? Space::device : Space::mapped);
    if (parameter == Parameter::copied) {
      alpha = builder.copy(alpha, builder.output(name("copied_alpha"), 1));
    }
    builder.add(
        scaled_sgemm_task(name("sgemm"), side, a, b, alpha, builder.output(name("c"), matrix)));
  }
}

/// Issues the jobs' tasks, each job on its own stream.
struct Issuer {
  std::size_t jobs;
  std::size_t tasks_per_job;
  std::vector<Step> steps{};

  void issue(std::size_t job, std::size_t first, std::size_t count = 1) {
    steps.push_back({.tasks = task_run((job * tasks_per_job) + first, count), .lane = job});
  }
  void copy(std::size_t job) { issue(job, 0, pieces_per_input); }
  /// With the parameter's copy just before it, if there is one.
  void kernel(std::size_t job) {
    for (std::size_t task = pieces_per_input; task < tasks_per_job; ++task) issue(job, task);
  }
  void all_kernels() {
    for (std::size_t job = 0; job < jobs; ++job) kernel(job);
  }
};

void in_turn(Issuer& issuer) {
  for (std::size_t job = 0; job < issuer.jobs; ++job) {
    issuer.copy(job);
    issuer.kernel(job);
  }
}

void on_one_stream(Issuer& issuer) {
  in_turn(issuer);
  for (Step& step : issuer.steps) step.lane = 0;
}

void copies_first(Issuer& issuer) {
  for (std::size_t job = 0; job < issuer.jobs; ++job) issuer.copy(job);
  issuer.all_kernels();
}

void small_copies(Issuer& issuer) {
  for (std::size_t job = 0; job < issuer.jobs; ++job) {
    for (std::size_t piece = 0; piece < pieces_per_input; ++piece) issuer.issue(job, piece);
  }
  issuer.all_kernels();
}

void small_copies_dealt(Issuer& issuer) {
  for (std::size_t piece = 0; piece < pieces_per_input; ++piece) {
    for (std::size_t job = 0; job < issuer.jobs; ++job) issuer.issue(job, piece);
  }
  issuer.all_kernels();
}

void configure_copy_order(StudySettings& settings) {
  settings.traced = false;
  settings.baselines_of = own_plan;
  settings.stopping.max_seconds *= 5;  // A round of samples takes up to 0.1 s.
}

}  // namespace

std::vector<Experiment> copy_order_study() {
  std::vector<Experiment> study;
  for (const std::size_t jobs : {2, 4, 8}) {
    const auto order = [jobs](const char* name, const char* summary, void (*issue)(Issuer&)) {
      return one_plan(name, [=](const Problem& problem) {
        Issuer issuer{jobs, problem.mix.tasks.size() / jobs};
        issue(issuer);
        return linked_plan(summary, issuer.steps, problem.dependencies);
      });
    };
    const auto add = [&](Parameter parameter, std::vector<Strategy> variants) {
      study.push_back(study_point(
          "copy_order", "sgemms", fmt::format("streams={}", jobs),
          [=](MixBuilder& builder, const DeviceSpec&) { add_jobs(builder, jobs, parameter); },
          std::move(variants), configure_copy_order));
    };
    const char* const first = "all copies, then all kernels";
    const char* const turns = "copy and kernel in turn";
    add(Parameter::resident,
        {order("serial", "one stream", on_one_stream), order("copies_first", first, copies_first),
         order("in_turn", turns, in_turn),
         order("small_copies", "32 copies a stream, stream by stream", small_copies),
         order("small_copies_dealt", "32 copies a stream, dealt round", small_copies_dealt)});
    add(Parameter::copied, {order("parameter_copy", first, copies_first),
                            order("parameter_copy_in_turn", turns, in_turn)});
    add(Parameter::mapped, {order("parameter_mapped", first, copies_first)});
  }
  return study;
}

}  // namespace fatkernel::bench
