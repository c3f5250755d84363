#include "harness/plan/explain.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include <fmt/format.h>

#include "harness/plan/grouping.hpp"
#include "harness/plan/staging.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t most_lines = 4;  // Of each sort.
constexpr std::size_t most_names = 7;

using Tally = std::map<std::string, std::size_t>;  // Tasks by kernel.

std::string listed(const Tally& tally) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : tally) parts.push_back(fmt::format("{} {}", count, name));
  if (parts.size() > most_names) {
    parts.resize(most_names - 1);
    parts.push_back(fmt::format("tasks of {} more kernels", tally.size() - parts.size()));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

class Explainer {
 public:
  Explainer(const Problem& problem, const Plan& plan)
      : analysis_(problem), plan_(plan), level_of_(earliest_levels(problem.dependencies)) {}

  [[nodiscard]] std::vector<std::string> lines(bool with_left_out) const {
    std::vector<std::string> result = fused();
    if (std::string line = kept_apart(); !line.empty()) result.push_back(std::move(line));
    if (with_left_out) std::ranges::copy(left_out(), std::back_inserter(result));
    for (std::string& line : settings()) result.push_back(std::move(line));
    result.push_back(layout());
    return result;
  }

 private:
  void add(Tally& tally, const Step& step) const {
    for (const TaskId task : step.tasks) {
      ++tally[analysis_.problem.mix.tasks[task].what()];
    }
  }

  [[nodiscard]] bool is_fat(const Step& step) const {
    return step.fused() && analysis_[step.tasks.front()].is_kernel();
  }

  /// A line for each pair of the map, as far as there is room.
  static std::vector<std::string> few_lines(const auto& map, auto line_for) {
    std::vector<std::string> lines =
        to_vector(map, [&](const auto& pair) { return line_for(pair.first, pair.second); });
    if (lines.size() <= most_lines) return lines;
    lines.resize(most_lines - 1);
    lines.push_back(fmt::format("And {} more like these.", map.size() - lines.size()));
    return lines;
  }

  [[nodiscard]] std::string manner(const Step& step) const {
    if (step.form == Form::tickets)
      return "; blocks draw from an atomic work queue and wait on counters";
    if (step.form == Form::chains) {
      const ChainedTasks& found = analysis_.chains_of(step);
      return fmt::format(
          ", as {} of up to {}, each kept on one SM{}{}",
          counted(found.chains.size(), "block chain"),
          counted(std::ranges::max(found.tasks, {}, &ChainTask::level).level + 1, "level"),
          step.width > 1 ? fmt::format(" with {} blocks side by side", step.width) : "",
          step.piece_threads > 0
              ? fmt::format(", cut into pieces of {} threads", step.piece_threads)
              : "");
    }
    if (step.form == Form::resident) {
      return step.resident_blocks == 0
                 ? "; a persistent kernel drains a work queue"
                 : fmt::format("; a persistent kernel of only {} blocks leaves room for others",
                               step.resident_blocks);
    }
    const auto block_us = [&](TaskId task) { return analysis_[task].timing.block_us; };
    if (std::ranges::is_sorted(step.tasks, std::greater(), block_us))
      return ", longest blocks first";
    return std::ranges::is_sorted(step.tasks) ? ", in the given order" : ", reordered";
  }

  /// Names two fat launches that hold tasks of one level, if one has more blocks an SM.
  [[nodiscard]] std::string kept_apart() const {
    std::map<std::size_t, std::map<std::size_t, const Step*>> by_level_and_occupancy;
    for (const Step& step : plan_.steps) {
      if (!is_fat(step) || step.form == Form::chains) continue;
      auto& steps = by_level_and_occupancy[level_of_[step.tasks.front()]];
      steps.emplace(analysis_.fused_resources(analysis_.kinds_of(step.tasks), step.form).occupancy,
                    &step);
      if (steps.size() < 2) continue;
      return fmt::format(
          "Kept {} apart from {}: apart, {} blocks fit on an SM, and together {} at most.",
          kernels_in({steps.rbegin()->second}), kernels_in({steps.begin()->second}),
          steps.rbegin()->first, steps.begin()->first);
    }
    return "";
  }

  [[nodiscard]] std::string kernels_in(const std::vector<const Step*>& steps) const {
    Tally tally;
    for (const Step* step : steps) add(tally, *step);
    return listed(tally);
  }

  /// A line for each set of settings, with the tasks that have it.
  [[nodiscard]] std::vector<std::string> settings() const {
    std::map<std::string, std::vector<const Step*>> by_settings;
    for (const Step& step : plan_.steps) {
      std::vector<std::string> parts;
      if (step.partition)
        parts.push_back(fmt::format("held to {} SMs", plan_.partition_sms[*step.partition]));
      if (step.coarsening > 1) {
        parts.push_back(fmt::format("each block runs up to {} in turn", step.coarsening));
      }
      if (step.urgent) parts.emplace_back("high priority");
      if (step.min_shared_bytes > 0 && analysis_[step.tasks.front()].is_kernel()) {
        parts.push_back(fmt::format("shared memory padded to {} bytes, at most {} an SM",
                                    step.min_shared_bytes,
                                    counted(analysis_.resources(step).occupancy, "block")));
      }
      if (step.carve_out_pct)
        parts.push_back(fmt::format("a carve-out of {}%", *step.carve_out_pct));
      if (!parts.empty()) by_settings[fmt::format("{}", fmt::join(parts, "; "))].push_back(&step);
    }
    return few_lines(by_settings, [&](const std::string& text, const auto& steps) {
      return fmt::format("For {}: {}.", kernels_in(steps), text);
    });
  }

  /// A line for the launches of each manner and register count.
  [[nodiscard]] std::vector<std::string> fused() const {
    std::map<std::pair<int, std::string>, std::pair<Tally, std::size_t>> sorts;
    for (const Step& step : plan_.steps) {
      if (!is_fat(step)) continue;
      auto& [tally, launches] = sorts[{analysis_.resources(step).registers, manner(step)}];
      add(tally, step);
      ++launches;
    }
    return few_lines(sorts, [](const auto& sort, const auto& found) {
      return fmt::format("Fused {} into {} of {} registers{}.", listed(found.first),
                         counted(found.second, "launch", "launches"), sort.first, sort.second);
    });
  }

  /// Why `task` is not in one launch with `others`, which could run at the same time.
  [[nodiscard]] std::string reason(TaskId task, const std::set<KindId>& others) const {
    if (!analysis_[task].is_kernel()) {
      const KernelLaunch* launch = analysis_.problem.mix.tasks[task].launch();
      return launch != nullptr ? launch->why_as_given : "only kernels can be fused";
    }
    if (others.empty()) return "no other kernel is at the same level";
    const KindId own = analysis_[task].kind;
    if (std::string why = refusal(analysis_, {own}, Form::grid); !why.empty()) return why;
    // The partner that it would cost least to join.
    double best_kept = -1;
    std::string obstacle;
    for (const KindId other : others) {
      std::vector<KindId> pair = {own};
      analysis_.add_kind(pair, other);
      const std::string& partner = analysis_.kinds()[other].kernel;
      const BlockResources both = analysis_.fused_resources(pair, Form::grid);
      const Kind& lighter = analysis_.kinds()[std::ranges::max(
          pair, {}, [&](KindId id) { return analysis_.kinds()[id].alone.occupancy; })];
      const double kept =
          static_cast<double>(both.occupancy) / std::max<double>(lighter.alone.occupancy, 1);
      if (kept <= best_kept) continue;
      best_kept = kept;
      obstacle = both.occupancy == 0 ? fmt::format("it cannot be fused with {}: {}", partner,
                                                   refusal(analysis_, pair, Form::grid))
                                     : fmt::format(
                                           "a launch shared with {} would cut {} from {} blocks an "
                                           "SM to {} ({} registers, {} bytes shared)",
                                           partner, lighter.kernel, lighter.alone.occupancy,
                                           both.occupancy, both.registers, both.shared_bytes);
    }
    if (best_kept < 0.7) return obstacle;
    return analysis_.fills_gpu(task) ? "each fills the GPU by itself"
                                     : "fusing is possible, but was not chosen";
  }

  /// A line for each reason.
  [[nodiscard]] std::vector<std::string> left_out() const {
    std::vector<std::map<KindId, std::size_t>> tasks_at(
        analysis_.size());  // Each level's, by kind.
    for (TaskId task = 0; task < analysis_.size(); ++task) {
      if (analysis_[task].is_kernel()) ++tasks_at[level_of_[task]][analysis_[task].kind];
    }
    std::map<std::string, Tally> by_reason;
    for (const Step& step : plan_.steps) {
      if (is_fat(step)) continue;
      const TaskId task = step.tasks.front();
      std::set<KindId> others;
      for (const auto& [kind, tasks] : tasks_at[level_of_[task]]) {
        if (kind != analysis_[task].kind || tasks > 1) others.insert(kind);
        if (others.size() == 16) break;  // Enough to find a reason in.
      }
      add(by_reason[reason(task, others)], step);
    }
    return few_lines(by_reason, [](const std::string& why, const Tally& tally) {
      return fmt::format("Left out {}: {}.", listed(tally), why);
    });
  }

  [[nodiscard]] std::string layout() const {
    std::set<std::size_t> lanes;
    for (const Step& step : plan_.steps) lanes.insert(step.lane);
    const bool only_launches = std::ranges::all_of(
        plan_.steps, [&](const Step& step) { return step.is_rewritable(analysis_.problem.mix); });
    const std::size_t steps = plan_.steps.size();
    std::vector<std::string> parts = {fmt::format(
        "{} on {}", only_launches ? counted(steps, "launch", "launches") : counted(steps, "step"),
        plan_.as_graph ? counted(lanes.size(), "branch", "branches") + " of a graph"
                       : counted(lanes.size(), "stream"))};
    const auto mention = [&](const char* what, auto applies) {
      const auto count = std::ranges::count_if(plan_.steps, applies);
      if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
    };
    mention("by programmatic dependent launch",
            [](const Step& s) { return s.start == Start::early; });
    mention("beside the launch before, once that has its SMs",
            [](const Step& s) { return s.start == Start::beside; });
    mention("prefetching inputs meanwhile", &Step::prefetch);
    return fmt::format("{}.", fmt::join(parts, "; "));
  }

  TaskAnalysis analysis_;
  const Plan& plan_;
  Stages level_of_;
};

}  // namespace

std::vector<std::string> explain(const Problem& problem, const Plan& plan) {
  return Explainer(problem, plan).lines(true);
}

std::vector<std::string> explain_launches(const Problem& problem, const Plan& plan) {
  return Explainer(problem, plan).lines(false);
}

}  // namespace fatkernel
