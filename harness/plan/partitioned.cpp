#include <algorithm>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/model/partitions.hpp"
#include "harness/plan/lanes.hpp"
#include "harness/plan/strategy.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t streams_per_partition = 16;

struct Division {
  std::vector<std::size_t> partition_of;  // For each task.
  std::vector<std::size_t> sms;
};

/// Requests that no task answers to get no SMs. Empty if that is all of them.
Division as_requested(const Problem& problem) {
  Division division{std::vector<std::size_t>(problem.mix.tasks.size(), no_limit), {}};
  std::size_t sms_left = problem.device.sm_count;
  for (const PartitionRequest& request : problem.planner.partitions) {
    bool used = false;
    for (TaskId id = 0; id < problem.mix.tasks.size(); ++id) {
      if (division.partition_of[id] != no_limit || !request.takes(problem.mix.tasks[id])) continue;
      division.partition_of[id] = division.sms.size();
      used = true;
    }
    if (!used) continue;
    division.sms.push_back(request.sms);
    const std::size_t group = problem.device.sms_per_group;
    sms_left -= std::min(sms_left, divide_up(request.sms, group) * group);
  }
  if (!division.sms.empty() && std::ranges::count(division.partition_of, no_limit) > 0) {
    if (sms_left == 0) throw InputError("--partition leaves no SMs for the tasks that it omits");
    std::ranges::replace(division.partition_of, no_limit, division.sms.size());
    division.sms.push_back(sms_left);
  }
  return division;
}

/// The kind with the longest blocks goes apart from the rest. If all are of one kind, or tasks of
/// several kinds follow each other, then the chains take turns.
Division by_work(const TaskAnalysis& analysis) {
  const DeviceSpec& device = analysis.problem.device;
  Division division{chains(analysis.problem.dependencies), {}};
  TaskId longest = 0;
  for (TaskId task = 0; task < analysis.size(); ++task) {
    if (analysis[task].timing.block_us > analysis[longest].timing.block_us) longest = task;
  }
  const bool by_kind =
      analysis.kinds().size() > 1 &&
      std::ranges::all_of(analysis.problem.dependencies, &std::vector<TaskId>::empty);
  double work_us[2] = {};
  std::size_t tasks[2] = {};
  std::size_t long_blocks = 0;
  for (TaskId task = 0; task < analysis.size(); ++task) {
    std::size_t& part = division.partition_of[task];
    part = by_kind ? static_cast<std::size_t>(analysis[task].kind != analysis[longest].kind)
                   : part % 2;
    work_us[part] += analysis[task].sm_work_us();
    ++tasks[part];
    if (part == 0) long_blocks += analysis[task].blocks;
  }
  if (tasks[0] == 0 || tasks[1] == 0 || device.sm_groups < 2) {
    return {std::vector<std::size_t>(analysis.size(), 0), {device.sm_count}};
  }
  double share = work_us[0] / std::max(work_us[0] + work_us[1], 1e-9);
  // A few long blocks are quickest with an SM each, whatever their share of the work.
  if (long_blocks <= device.sm_count / 2) {
    share =
        static_cast<double>(divide_up(long_blocks, device.sms_per_group) * device.sms_per_group) /
        static_cast<double>(device.sm_count);
  }
  const std::size_t sms = sms_for_share(device, share);
  division.sms = {sms, device.sm_count - sms};
  return division;
}

}  // namespace

bool PartitionRequest::takes(const Task& task) const {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == task.name || (task.launch() != nullptr && name == task.launch()->kernel);
  });
}

std::string obstacle_to_partitions(const Problem& problem) {
  if (problem.device.sm_groups == 0) return "this driver has no green contexts";
  const TaskAnalysis analysis(problem);
  for (const Kind& kind : analysis.kinds()) {
    if (!kind.traits.needs_whole_gpu) continue;
    return fmt::format("the blocks of {} wait for each other, and may need every SM", kind.kernel);
  }
  return "";
}

std::vector<Plan> plan_partitioned(const Problem& problem) {
  if (const std::string why = obstacle_to_partitions(problem); !why.empty())
    throw UnsupportedError(why);
  const TaskAnalysis analysis(problem);
  Division division = as_requested(problem);
  if (division.sms.empty()) division = by_work(analysis);
  share_out(division.sms, problem.device);  // Throws if they do not fit.

  const std::size_t streams = std::min(problem.planner.max_streams, streams_per_partition);
  const std::vector<std::size_t> chain_of = chains(problem.dependencies);
  // In each partition, a chain keeps the stream that it first got.
  std::vector<std::vector<std::size_t>> stream_of(division.sms.size());
  std::vector<std::size_t> chains_seen(division.sms.size());
  Plan plan{.summary = fmt::format("{} SMs asked for", fmt::join(division.sms, " + ")),
            .steps = {},
            .partition_sms = division.sms};
  plan.steps.reserve(problem.mix.tasks.size());
  for (TaskId task = 0; task < problem.mix.tasks.size(); ++task) {
    const std::size_t partition = division.partition_of[task];
    stream_of[partition].resize(problem.mix.tasks.size(), no_limit);
    std::size_t& stream = stream_of[partition][chain_of[task]];
    if (stream == no_limit) stream = chains_seen[partition]++ % streams;
    plan.steps.push_back({.tasks = {task},
                          .lane = (stream * division.sms.size()) + partition,
                          .partition = static_cast<std::uint8_t>(partition)});
  }
  link_lanes(plan.steps, problem.dependencies);
  std::vector<Plan> plans;
  plans.push_back(std::move(plan));
  return plans;
}

}  // namespace fatkernel
