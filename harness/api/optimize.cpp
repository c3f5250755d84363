#include <algorithm>
#include <iterator>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include <fmt/core.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/graph.hpp>

#include "harness/api/graph_comparison.hpp"
#include "harness/api/graph_reader.hpp"
#include "harness/api/imported_graph.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/plan/lower.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/report/text.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {
namespace {

/// A graph can own things only through a CUDA user object, which slows each launch and loses memory
/// with each instance. So a result owns nothing: its tables are kernel parameters, and its code is
/// loaded here for good, each module once however many graphs use it.
LoadedExecutable load_for_good(Executable executable) {
  struct Loaded {
    std::mutex mutex;
    std::set<std::string, std::less<>> cubins;
    Modules modules;
  };
  static auto* const loaded = new Loaded;  // Graphs may run until the very end of the process.
  const std::scoped_lock lock(loaded->mutex);
  for (Executable::Module& module : executable.modules) {
    module.cubin = *loaded->cubins.emplace(module.cubin).first;
  }
  return {std::move(executable), loaded->modules};
}

Graph build_graph(const ImportedGraph& imported, const Plan& plan) {
  const Mix& mix = imported.graph.mix;
  LoadedExecutable loaded = load_for_good(
      lower(mix, plan, imported.code.backend, {.as_graph = true, .self_contained = true}));
  loaded.bind({[&](BufferId id) { return static_cast<char*>(mix.buffers[id].borrowed); },
               [&](TaskId id) {
                 return work_of_node(static_cast<cudaGraphNode_t>(mix.tasks[id].graph_node));
               }});
  // A clone keeps the user objects of the given graph, which may own what its nodes use.
  Graph graph = clone(imported.source.get());
  for (cudaGraphNode_t node : nodes_of(graph.get())) {
    check(cudaGraphDestroyNode(node), "emptying a graph");
  }
  loaded.add_to(graph.get());
  return graph;
}

class Chooser {
 public:
  Chooser(const ImportedGraph& imported, const DeviceSpec& device, const GraphOptions& options)
      : imported_(imported),
        options_(options),
        problem_{imported.graph.mix, imported.dependencies, device, imported.code.backend},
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
    if (options_.tune) return by_tuning(plan, account);
    return plan ? plan : by_model(account);
  }

  [[nodiscard]] std::vector<std::string> describe(const std::optional<Plan>& plan) const {
    std::vector<std::string> lines = plan ? plan->explanation : std::vector<std::string>();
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
    if (plan) return explained(std::move(*plan));
    account.reason = std::ranges::none_of(problem_.mix.tasks, &Task::rewritable)
                         ? "it has no kernel that may be fused"
                         : "no change is expected to gain";
    return std::nullopt;
  }

  std::optional<Plan> by_tuning(const std::optional<Plan>& loaded, Account& account) {
    const auto candidates = [&](const Problem& timed) {
      return loaded ? std::vector{*loaded} : plan_for_tuning(imported_.graph, timed);
    };
    const Strategy rival{.name = "optimized", .plan = candidates, .explains = true};
    const GraphLaunchesOnly graphs_only;
    const Settings settings{.planner = {.tune_seconds = options_.tune_seconds},
                            .always_queued_ahead = true,
                            .traced = false,
                            .self_contained = true};
    const std::vector<Measurement> both =
        compare_with_original(options_.name, imported_, {rival}, settings).measurements;
    const std::optional<Times>& before = both[0].row.times;
    const std::optional<Times>& after = both[1].row.times;
    const std::optional<Plan>& plan = both[1].plan;
    candidates_ = both[1].candidates;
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
  Problem problem_;
  Plan as_given_;
  std::vector<std::string> kept_;  // Why the model left each task as it is.
  std::vector<Candidate> candidates_;
  bool is_replanned_ = false;
};

}  // namespace

OptimizedGraph optimize(cudaGraph_t graph, const GraphOptions& options) {
  const auto turn = options.tune ? take_turn_to_measure() : std::unique_lock<std::mutex>();
  const detail::OutsideCapture guard;
  const GraphRequest request(graph, options);
  if (!options.save_plan.empty()) require_writable(options.save_plan);
  Account account{.reason = request.refusal, .nodes_before = nodes_of(graph).size()};
  account.nodes_after = account.nodes_before;
  if (!request.refusal.empty()) {
    account.text = format_account(options.name, account, {});
    return {std::shared_ptr<CUgraph_st>(graph, [](cudaGraph_t) {}), std::move(account)};
  }

  ImportedGraph imported(graph, request);
  Chooser chooser(imported, request.device, options);
  const std::optional<Plan> plan = chooser.choose(account);
  const std::vector<std::string> lines = chooser.describe(plan);
  Graph result = plan ? build_graph(imported, *plan) : std::move(imported.source);
  account.changed = plan.has_value();
  account.nodes_after = nodes_of(result.get()).size();
  account.text = format_account(options.name, account, lines);
  if (!options.save_plan.empty()) chooser.save(plan);
  return {std::move(result), std::move(account)};
}

}  // namespace fatkernel
