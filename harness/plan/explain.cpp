#include "harness/plan/explain.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "harness/plan/grouping.hpp"
#include "harness/plan/staging.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t most_lines = 4;  // Of each sort.
constexpr std::size_t most_names = 7;

using Tally = std::map<std::string, std::size_t>;  // Tasks by kernel.

std::string counted(std::size_t count, const char* one, const char* many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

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
  Explainer(const Problem& problem, const Plan& plan) : survey_(problem), plan_(plan) {}

  [[nodiscard]] std::vector<std::string> lines() const {
    std::vector<std::string> result = fused();
    for (std::string& line : left_out()) result.push_back(std::move(line));
    result.push_back(layout());
    return result;
  }

 private:
  void add(Tally& tally, const Step& step) const {
    for (const TaskId task : step.tasks) {
      ++tally[survey_[task].is_kernel() ? survey_.kinds()[survey_[task].kind].kernel
                                        : "library call"];
    }
  }

  static void shorten(std::vector<std::string>& lines) {
    if (lines.size() <= most_lines) return;
    const std::size_t more = lines.size() - most_lines + 1;
    lines.resize(most_lines - 1);
    lines.push_back(fmt::format("And {} more like these.", more));
  }

  [[nodiscard]] std::string manner(const Step& step) const {
    if (step.form == Form::tickets) return "; blocks take tickets and wait on counters";
    if (step.form == Form::resident) {
      return step.resident_blocks == 0
                 ? "; resident blocks drain a queue"
                 : fmt::format("; only {} blocks stay resident, to leave room for others",
                               step.resident_blocks);
    }
    const auto block_us = [&](TaskId task) { return survey_[task].timing.block_us; };
    return std::ranges::is_sorted(step.tasks, std::greater(), block_us) ? ", longest blocks first"
                                                                        : ", in the given order";
  }

  /// A line for the launches of each manner and register count.
  [[nodiscard]] std::vector<std::string> fused() const {
    std::map<std::pair<int, std::string>, std::pair<Tally, std::size_t>> sorts;
    for (const Step& step : plan_.steps) {
      if (!step.fused()) continue;
      auto& [tally, launches] = sorts[{survey_.footprint(step).registers, manner(step)}];
      add(tally, step);
      ++launches;
    }
    std::vector<std::string> lines;
    lines.reserve(sorts.size());
    for (const auto& [sort, found] : sorts) {
      lines.push_back(fmt::format("Fused {} into {} of {} registers{}.", listed(found.first),
                                  counted(found.second, "launch", "launches"), sort.first,
                                  sort.second));
    }
    shorten(lines);
    return lines;
  }

  /// Why `task` is not in one launch with `others`, which could run at the same time.
  [[nodiscard]] std::string reason(TaskId task, const std::set<KindId>& others) const {
    if (!survey_[task].is_kernel()) return "only kernels can be fused";
    if (others.empty()) return "no other kernel is at the same level";
    const KindId own = survey_[task].kind;
    if (std::string why = refusal(survey_, {own}, Form::grid); !why.empty()) return why;
    double worst = 0.7;  // A smaller loss of occupancy is not the reason.
    std::string cost;
    for (const KindId other : others) {
      if (other == own) continue;
      const std::vector<KindId> pair = {std::min(own, other), std::max(own, other)};
      if (const std::string why = refusal(survey_, pair, Form::grid); !why.empty()) {
        return fmt::format("it cannot be fused with {}: {}", survey_.kinds()[other].kernel, why);
      }
      const Footprint both = survey_.fused_footprint(pair, Form::grid);
      for (const KindId id : pair) {
        const Kind& kind = survey_.kinds()[id];
        const double kept = static_cast<double>(both.occupancy) / kind.alone.occupancy;
        if (kept >= worst) continue;
        worst = kept;
        cost = fmt::format(
            "fused with {}, {} would drop from {} blocks an SM to {} ({} registers, {} bytes "
            "shared)",
            survey_.kinds()[id == own ? other : own].kernel, kind.kernel, kind.alone.occupancy,
            both.occupancy, both.registers, both.shared_bytes);
      }
    }
    if (!cost.empty()) return cost;
    return survey_.fills_gpu(task) ? "each fills the GPU, so a launch costs it less than lookups"
                                   : "no plan that fused them came out faster";
  }

  /// A line for each reason.
  [[nodiscard]] std::vector<std::string> left_out() const {
    const Stages level_of = earliest_levels(survey_.problem.dependencies);
    std::vector<std::map<KindId, std::size_t>> tasks_at(survey_.size());  // Each level's, by kind.
    for (TaskId task = 0; task < survey_.size(); ++task) {
      if (survey_[task].is_kernel()) ++tasks_at[level_of[task]][survey_[task].kind];
    }
    std::map<std::string, Tally> by_reason;
    for (const Step& step : plan_.steps) {
      if (step.fused()) continue;
      const TaskId task = step.tasks.front();
      std::set<KindId> others;
      for (const auto& [kind, tasks] : tasks_at[level_of[task]]) {
        if (kind != survey_[task].kind || tasks > 1) others.insert(kind);
        if (others.size() == 16) break;  // Enough to find a reason in.
      }
      add(by_reason[reason(task, others)], step);
    }
    std::vector<std::string> lines;
    lines.reserve(by_reason.size());
    for (const auto& [why, tally] : by_reason) {
      lines.push_back(fmt::format("Left out {}: {}.", listed(tally), why));
    }
    shorten(lines);
    return lines;
  }

  [[nodiscard]] std::string layout() const {
    std::set<std::size_t> lanes;
    for (const Step& step : plan_.steps) lanes.insert(step.lane);
    std::vector<std::string> parts = {
        fmt::format("{} on {}", counted(plan_.steps.size(), "launch", "launches"),
                    plan_.as_graph ? counted(lanes.size(), "branch", "branches") + " of a graph"
                                   : counted(lanes.size(), "stream", "streams"))};
    const auto mention = [&](const char* what, auto applies) {
      const auto count = std::ranges::count_if(plan_.steps, applies);
      if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
    };
    mention("launched early, to wait on the GPU",
            [](const Step& s) { return s.start == Start::early; });
    mention("started once the one before has its SMs",
            [](const Step& s) { return s.start == Start::beside; });
    mention("prefetching inputs meanwhile", &Step::prefetch);
    mention("with high priority", &Step::urgent);
    mention("padded with shared memory to spread over the SMs", &Step::min_shared_bytes);
    mention("with a set carve-out", [](const Step& s) { return s.carve_out_pct.has_value(); });
    mention("held to a share of the SMs", [](const Step& s) { return s.partition.has_value(); });
    return fmt::format("{}.", fmt::join(parts, "; "));
  }

  Survey survey_;
  const Plan& plan_;
};

}  // namespace

std::vector<std::string> explain(const Problem& problem, const Plan& plan) {
  return Explainer(problem, plan).lines();
}

}  // namespace fatkernel
