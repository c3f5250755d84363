#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "harness/plan/auto.hpp"

namespace fatkernel {
namespace {

// Fitted to an H100.
constexpr double stream_gap_us = 1.6;  // From a kernel's end to the start of the next.
constexpr double graph_gap_us = 1.3;
constexpr double early_gap_us = 0.5;
constexpr double cross_lane_gap_us = 2;  // Through an event.
constexpr double stream_issue_us = 0.7;  // The least time between two launches' starts.
constexpr double graph_issue_us = 0.2;
constexpr double overlapped_issue_us = 0.9;  // The same, on one lane.
constexpr double lookup_us = 0.6;            // A block finds its task.
constexpr double turnover_us = 0.3;          // From a block's end until another has its place.
constexpr double ticket_us = 1.2;            // It draws a ticket first.
constexpr double cold_start_us = 0.5;        // What a block saves if it is a later one of a chain.
constexpr double cached_share = 0.7;   // Of the work of a task that finds its input in the cache.
constexpr double counter_edge_us = 1;  // From a task's end to the next start in one launch.

constexpr double host_launch_us = 3.5;
constexpr double host_graph_us = 5;
constexpr double host_node_us = 0.08;

struct StepCost {
  double length_us = 0;  // With the GPU to itself.
  double work_us = 0;
};

class Model {
 public:
  explicit Model(const TaskAnalysis& analysis)
      : analysis_(analysis), end_us_(analysis.size()), step_of_(analysis.size(), nullptr) {}

  StepCost cost(const Step& step) {
    const TaskFacts& first = analysis_[step.tasks.front()];
    if (!step.fused() || !first.is_kernel()) return {first.timing.alone_us, first.work_us};
    if (step.form == Form::chains) return cost_of_chains(step);
    const auto fit =
        static_cast<double>(std::max<std::size_t>(analysis_.resources(step).occupancy, 1));
    const double slots = fit * static_cast<double>(analysis_.problem.device.sm_count);

    const double find_us = lookup_us + (step.form == Form::grid ? 0 : ticket_us);

    StepCost total;
    for (const TaskId task : step.tasks) {
      const TaskFacts& facts = analysis_[task];
      const auto blocks = static_cast<double>(facts.blocks);
      // With fewer blocks on an SM each runs faster, which makes up for half of the loss.
      const auto own_fit = static_cast<double>(analysis_.kinds()[facts.kind].alone.occupancy);
      const bool loops = analysis_.kinds()[facts.kind].traits.no_loop.empty();
      const double started = loops ? std::ceil(blocks / step.coarsening) : blocks;
      const double saved_us = std::min(turnover_us * (blocks - started) / slots, facts.work_us / 4);
      const double work_us = (facts.work_us * std::sqrt(std::max(own_fit / fit, 1.0))) +
                             (0.3 * find_us * started / slots) - saved_us;

      double start_us = total.work_us;  // Blocks start in order, as room comes free.
      for (const TaskId earlier : analysis_.problem.dependencies[task]) {
        if (step_of_[earlier] == &step)
          start_us = std::max(start_us, end_us_[earlier] + counter_edge_us);
      }
      step_of_[task] = &step;
      end_us_[task] = start_us + std::max(facts.timing.alone_us, work_us);
      total = {std::max(total.length_us, end_us_[task]), total.work_us + work_us};
    }
    if (step.start != Start::early) total.length_us += find_us;

    return total;
  }

 private:
  [[nodiscard]] StepCost cost_of_chains(const Step& step) const {
    const ChainedTasks& found = analysis_.chains_of(step);
    const BlockChains chains = found.schedule(step.width, step.coarsening);
    const auto sms = static_cast<double>(analysis_.problem.device.sm_count);
    StepCost total;
    for (const BlockChains::Run& run : chains.runs) {
      double length_us = 0;
      for (std::size_t first = 0; first < run.items.size(); first += chains.width) {
        double round_us = 0;
        for (const BlockChains::Item& item : std::span(run.items).subspan(first, chains.width)) {
          if (!item.is_idle())
            round_us = std::max(round_us, analysis_[step.tasks[item.task]].timing.block_us);
        }
        // Only a round's latency is left if its work is spread over many pieces.
        round_us = std::max(round_us - cold_start_us, round_us / 2);
        length_us += step.piece_threads > 0 ? round_us * 0.7 : round_us;
      }
      total.length_us = std::max(total.length_us, length_us);
    }
    for (std::size_t i = 0; i < step.tasks.size(); ++i) {
      const bool follows = found.tasks[i].level > 0;
      total.work_us += analysis_[step.tasks[i]].work_us * (follows ? cached_share : 1);
    }
    const double used_share = std::min(static_cast<double>(chains.blocks()) / sms, 1.0);
    total.length_us = lookup_us + std::max(total.length_us, total.work_us / used_share);
    return total;
  }

  const TaskAnalysis& analysis_;
  std::vector<double> end_us_;  // Of each task, from its step's start.
  std::vector<const Step*> step_of_;
};

}  // namespace

double modelled_us(const TaskAnalysis& analysis, const Plan& plan) {
  const bool wall = analysis.problem.planner.objective == Objective::wall;
  const double gap_us = plan.as_graph ? graph_gap_us : stream_gap_us;
  const double stream_rate_us = wall ? host_launch_us : stream_issue_us;
  const double issue_us = plan.as_graph ? graph_issue_us : stream_rate_us;
  struct Lane {
    double start_us = 0;  // Of its latest step.
    double end_us = 0;
    bool used = false;
  };
  std::vector<Lane> lanes;
  std::vector<double> ends_us;
  ends_us.reserve(plan.steps.size());
  Model model(analysis);
  double work_us = 0;
  double last_end_us = 0;
  for (const Step& step : plan.steps) {
    lanes.resize(std::max(lanes.size(), step.lane + 1));
    Lane& lane = lanes[step.lane];
    // Its blocks queue behind those of the steps issued before it.
    double start_us = std::max(issue_us * static_cast<double>(ends_us.size()), work_us);
    if (step.start != Start::after_end) {
      start_us = std::max({start_us, lane.start_us + overlapped_issue_us,
                           step.start == Start::early ? lane.end_us + early_gap_us : 0});
    } else if (lane.used) {
      start_us = std::max(start_us, lane.end_us + gap_us);
    }
    for (const StepId earlier : step.after) {
      start_us =
          std::max(start_us, ends_us[earlier] + (plan.as_graph ? gap_us : cross_lane_gap_us));
    }
    const StepCost cost = model.cost(step);
    // A step that is held back leaves most of the GPU to the one beside it.
    const bool held_back = step.resident_blocks > 0 || (step.partition && step.urgent);
    work_us += cost.work_us * (held_back ? 0.5 : 1);
    lane = {start_us, std::max(start_us + cost.length_us, lane.end_us), true};
    ends_us.push_back(lane.end_us);
    last_end_us = std::max(last_end_us, lane.end_us);
  }
  const double graph_host_us = host_graph_us + (host_node_us * static_cast<double>(ends_us.size()));
  const double host_us = plan.as_graph ? graph_host_us : host_launch_us;
  return analysis.problem.device.launch_us + last_end_us + (wall ? host_us : 0);
}

}  // namespace fatkernel
