#include <algorithm>
#include <cmath>
#include <iterator>
#include <mutex>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/graph.hpp>

#include "harness/api/graph_builder.hpp"
#include "harness/api/graph_comparison.hpp"
#include "harness/api/graph_updater.hpp"
#include "harness/api/imported_graph.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/report/text.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {
namespace {

class Chooser {
 public:
  Chooser(const ImportedGraph& imported, const GraphRequest& request, const GraphOptions& options)
      : imported_(imported),
        options_(options),
        is_frameworks_(request.framework != nullptr),
        problem_{imported.graph.mix, imported.dependencies, request.device, imported.code.backend},
        as_given_(plan_as_given(imported.graph)) {}

  /// Nothing if the graph is best left as it is. The account then gets the reason.
  std::optional<Plan> choose(Account& account) {
    std::optional<Plan> plan;
    if (!options_.load_plan.empty()) plan = load();
    if (problem_.mix.tasks.empty() || (plan && plan->runs_like(as_given_))) {
      account.reason = plan ? "the saved plan leaves it so" : "it has no work";
      return std::nullopt;
    }
    if (!imported_.graph.why_fixed.empty()) {
      account.reason = imported_.graph.why_fixed;
      return std::nullopt;
    }
    if (options_.tune && why_not_tunable().empty()) return by_tuning(plan, account);
    return plan ? plan : by_model(account);
  }

  [[nodiscard]] std::vector<std::string> describe(const std::optional<Plan>& plan) const {
    std::vector<std::string> lines = plan ? plan->explanation : std::vector<std::string>();
    if (saving_us_) {
      lines.insert(lines.begin(),
                   fmt::format("By the model, it saves about {:.0f} us.", std::ceil(*saving_us_)));
    }
    if (const std::string why = why_not_tunable(); options_.tune && !why.empty()) {
      lines.push_back(fmt::format("Not tuned, since {}.", why));
    }
    if (has_spread_) lines.push_back(fmt::format("Not compared bit for bit: {}.", spread_note));
    if (is_replanned_) {
      lines.push_back(
          fmt::format("Planned anew, since {} is from another release and is not safe for this "
                      "graph; save the plan again.",
                      options_.load_plan));
    }
    std::ranges::copy(describe_limits(imported_.graph, kept_), std::back_inserter(lines));
    return lines;
  }

  void save(const std::optional<Plan>& plan) const {
    const SavedPlan saved =
        describe_graph_plan(options_.name, imported_.graph, plan.value_or(as_given_));
    const std::string device = fmt::format("sm_{}", problem_.device.compute_capability);
    write_files({{options_.save_plan, format_plan(saved, device, candidates_)}});
  }

 private:
  /// Tuning runs copies of the nodes, in graphs of its own.
  [[nodiscard]] std::string why_not_tunable() const {
    if (imported_.allocations.has_any) return "it allocates";
    if (std::ranges::any_of(problem_.mix.tasks, &Task::is<FixedNode>))
      return "it has a node that cannot be copied";
    return std::ranges::any_of(imported_.kernels.kernels, &GraphKernel::sets_conditional)
               ? "a kernel of it sets a conditional node's handle"
               : "";
  }

  [[nodiscard]] Plan explained(Plan plan) const {
    check_plan(problem_, plan);
    plan.explanation = explain_launches(problem_, plan);
    return plan;
  }

  std::optional<Plan> load() {
    SavedPlan saved = read_plan(options_.load_plan);
    try {
      std::optional<Plan> plan =
          adopt_plan(std::move(saved), options_.name, imported_.graph, problem_);
      is_replanned_ = !plan;
      return !plan || plan->runs_like(as_given_) ? plan : explained(std::move(*plan));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", options_.load_plan, error.what()));
    }
  }

  std::optional<Plan> by_model(Account& account) {
    kept_ = reasons_to_keep(imported_.graph, problem_);
    std::optional<Plan> plan = plan_by_model(imported_.graph, problem_);
    if (plan) {
      saving_us_ = modelled_saving_us(imported_.graph, problem_, *plan);
      return explained(std::move(*plan));
    }
    account.reason = std::ranges::none_of(problem_.mix.tasks, &Task::rewritable)
                         ? "it has no kernel that may be fused"
                         : "no change is expected to gain";
    return std::nullopt;
  }

  std::optional<Plan> by_tuning(const std::optional<Plan>& loaded, Account& account) {
    const auto candidates = [&](const Problem& timed) {
      if (loaded) return std::vector{*loaded};
      return (is_frameworks_ ? plan_for_framework : plan_for_tuning)(imported_.graph, timed);
    };
    const Strategy rival{.name = "optimized", .plan = candidates, .explains = true};
    const GraphLaunchesOnly graphs_only;
    const Settings settings{.planner = {.tune_seconds = options_.tune_seconds},
                            .always_queued_ahead = true,
                            .traced = false,
                            .self_contained = true,
                            .allows_spread = is_frameworks_};
    const GraphComparison comparison =
        compare_with_original(options_.name, imported_, {rival}, settings);
    if (!comparison.why_not_measured.empty()) {
      account.reason = "it could not be tuned: " + comparison.why_not_measured;
      return std::nullopt;
    }
    const std::vector<Measurement>& both = comparison.measurements;
    const std::optional<Times>& before = both[0].row.times;
    const std::optional<Times>& after = both[1].row.times;
    const std::optional<Plan>& plan = both[1].plan;
    candidates_ = both[1].candidates;
    has_spread_ = both[0].row.note.find(spread_note) != std::string::npos;
    if (before) account.original_us = account.optimized_us = before->gpu_us.median;
    if (!before || !after || !plan) {
      account.reason =
          before ? "a candidate failed verification, so a promise may not hold: " + both[1].row.note
                 : "it could not be tuned: " + both[0].row.note;
      return std::nullopt;
    }
    if (after->gpu_us.median >= before->gpu_us.median || is_tie(before->gpu_us, after->gpu_us) ||
        before->gated != after->gated || plan->runs_like(as_given_)) {
      account.reason =
          fmt::format("no plan was measurably faster: it takes {} us, and the best other {} us",
                      three_digits(before->gpu_us.median), three_digits(after->gpu_us.median));
      return std::nullopt;
    }
    account.optimized_us = after->gpu_us.median;
    return explained(*plan);
  }

  const ImportedGraph& imported_;
  const GraphOptions& options_;
  bool is_frameworks_;
  Problem problem_;
  Plan as_given_;
  std::vector<std::string> kept_;  // Why the model left each task as it is.
  std::vector<Candidate> candidates_;
  std::optional<double> saving_us_;
  bool is_replanned_ = false;
  bool has_spread_ = false;
};

/// What both ways of optimizing share. `apply` gets the plan, and returns the graph that has it.
template <class Apply>
Account optimize_by(cudaGraph_t graph, const GraphOptions& options, const Framework* framework,
                    bool in_place, Apply apply) {
  const auto turn = options.tune ? take_turn_to_measure() : std::unique_lock<std::mutex>();
  const detail::OutsideCapture guard;
  const GraphRequest request(graph, options, framework);
  if (!options.save_plan.empty()) require_writable(options.save_plan);
  Account account{.reason = in_place ? request.why_not_editable() : request.why_not_copyable(),
                  .nodes_before = nodes_of(graph).size()};
  account.nodes_after = account.nodes_before;
  std::vector<std::string> lines;
  std::unique_ptr<ImportedGraph> imported;
  std::optional<Plan> plan;
  if (account.reason.empty()) {
    imported = std::make_unique<ImportedGraph>(request);
    if (in_place)
      imported->original = nullptr;  // A conditional node's body cannot be instantiated.
    Chooser chooser(*imported, request, options);
    plan = chooser.choose(account);
    lines = chooser.describe(plan);
    if (!options.save_plan.empty()) chooser.save(plan);
  }
  if (plan) account.nodes_after = nodes_of(apply(std::move(imported), *plan)).size();
  account.changed = plan.has_value();
  account.text = format_account(options.name, account, lines);
  return account;
}

Account edit(cudaGraph_t graph, const GraphOptions& options, const Framework* framework) {
  const auto rebuild = [&](const std::unique_ptr<ImportedGraph>& imported, const Plan& plan) {
    rebuild_in_place(graph, *imported, plan);
    return graph;
  };
  return optimize_by(graph, options, framework, true, rebuild);
}

/// A clone, or else the graph itself, which then stays its owner's.
std::shared_ptr<CUgraph_st> unchanged(cudaGraph_t graph) {
  const FlatGraph flat(graph);
  const auto is_fixed = [](const FlatGraph::Node& node) { return why_fixed(node) != nullptr; };
  if (GraphAllocations(flat).has_any || std::ranges::any_of(flat.nodes, is_fixed)) {
    return {graph, [](cudaGraph_t) {}};
  }
  return clone(graph);
}

}  // namespace

OptimizedGraph optimize(cudaGraph_t graph, const GraphOptions& options) {
  std::shared_ptr<CUgraph_st> result;
  std::shared_ptr<detail::GraphUpdater> updater;
  const auto build = [&](std::unique_ptr<ImportedGraph> imported, const Plan& plan) {
    BuiltGraph built = build_graph(*imported, plan);
    result = std::move(built.graph);
    updater = std::make_shared<detail::GraphUpdater>(std::move(imported), std::move(built.loaded),
                                                     std::move(built.nodes), plan);
    return result.get();
  };
  Account account = optimize_by(graph, options, nullptr, false, build);
  const detail::OutsideCapture guard;
  if (!result) result = unchanged(graph);
  return {std::move(result), std::move(account), std::move(updater)};
}

Account optimize_in_place(cudaGraph_t graph, const GraphOptions& options) {
  return edit(graph, options, nullptr);
}

Account optimize_in_place(cudaGraph_t graph, const GraphOptions& options,
                          const Framework& framework) {
  return edit(graph, options, &framework);
}

}  // namespace fatkernel
