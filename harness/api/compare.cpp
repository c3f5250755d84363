#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include <fmt/core.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/graph.hpp>

#include "harness/api/graph_comparison.hpp"
#include "harness/api/imported_graph.hpp"
#include "harness/measure/run_context.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/plan/side_by_side.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"
#include "harness/report/version.hpp"
#include "harness/runtime/contexts.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/runtime/graph_nodes.hpp"
#include "harness/runtime/green_contexts.hpp"

namespace fatkernel {
namespace {

/// Variables, textures, the device's heap and events belong to a context, and a kernel whose PTX is
/// not known may use any of those. A copy runs in the context of its memory.
bool needs_own_context(const ImportedGraph& imported) {
  const GraphMix& graph = imported.graph;
  for (TaskId id = 0; id < graph.mix.tasks.size(); ++id) {
    const Task& given = imported.snapshot.nodes[id].task;
    if (given.is<Memset>()) continue;
    const KernelLaunch* launch = graph.mix.tasks[id].rewritable();
    if (launch == nullptr || given.is<Memcpy>()) return true;
    const ptx::KernelFacts& facts = imported.kernels.program->facts(launch->kernel);
    const auto is_assert = [](const ptx::Function* one) { return one->name == "__assertfail"; };
    if (facts.uses_textures || facts.takes_variables ||
        !std::ranges::all_of(facts.externals, is_assert))
      return true;
  }
  return false;
}

/// Null if the graph's work needs the program's context, or if no other can be made or can reach
/// the buffers. Otherwise the graph's tasks are changed to run in any context.
std::unique_ptr<PrivateContext> leave_own_context(ImportedGraph& imported) {
  if (needs_own_context(imported)) return nullptr;
  const Mix mix = with_all_outputs(imported.graph);
  check(cudaDeviceSynchronize(), "waiting for the work before the graph");
  std::unique_ptr<PrivateContext> context = PrivateContext::create();
  const auto is_reached = [&](const Buffer& buffer) { return context->reaches(buffer); };
  if (!context || !std::ranges::all_of(mix.buffers, is_reached)) return nullptr;
  // The program's functions stay in its context. Their PTX gives the same code in any.
  for (TaskId id = 0; id < imported.snapshot.nodes.size(); ++id) {
    if (imported.snapshot.nodes[id].task.is<KernelLaunch>())
      imported.graph.mix.tasks[id].graph_node = nullptr;
  }
  imported.original = nullptr;
  return context;
}

constexpr const char* how_to_allow = "set GraphOptions::may_alter_process to run it all the same";

/// Why no plan may use green contexts. Empty if they may.
std::string why_no_partitions(const GraphMix& graph, bool may_lose_memory) {
  // The strategies see only the kernels that can be spliced.
  if (graph.needs_whole_gpu) return "a cooperative or cluster launch may need every SM";
  if (may_lose_memory) return "";
  return fmt::format("the driver loses memory with each green context; {}", how_to_allow);
}

std::vector<Strategy> strategies_for(const GraphMix& graph, bool may_lose_memory) {
  std::vector<Strategy> all = strategies();
  const std::string no_partitions = why_no_partitions(graph, may_lose_memory);
  for (Strategy& strategy : all) {
    const Strategy inner = strategy;
    strategy.searches_locally = strategy.searches_locally && !graph.needs_whole_gpu;
    strategy.obstacle = [no_partitions, inner](const Problem& problem) {
      if (std::string own = inner.obstacle_to(problem); !own.empty()) return own;
      if (inner.name == "partitioned") return std::string(no_partitions);
      const bool needs_streams = inner.name == baseline_strategy || inner.name == "streams";
      if (!needs_streams || !GraphLaunchesOnly::is_active()) return std::string();
      return fmt::format(
          "this graph runs only in the program's context, and plain launches on other "
          "streams would slow that context's graphs for good; {}",
          how_to_allow);
    };
    strategy.plan = [no_partitions, inner, &graph](const Problem& problem) {
      std::vector<Plan> plans = inner.plan(problem);
      // Most of its own would put work behind a node that might wait, and will be vetoed.
      if (inner.name == "auto" && first_with_company(problem.dependencies, graph.waiters)) {
        std::vector<Plan> safe = propose_untuned(graph, problem);
        std::erase_if(
            safe, [](const Plan& one) { return std::ranges::none_of(one.steps, &Step::fused); });
        plans.insert(plans.begin(), safe.begin(), safe.end());
      }
      if (!no_partitions.empty()) {
        std::erase_if(plans, [](const Plan& one) { return !one.partition_sms.empty(); });
      }
      if (!GraphLaunchesOnly::is_active()) return plans;
      for (Plan& plan : plans) {
        if (!std::exchange(plan.as_graph, true)) plan.summary += ", as a graph";
      }
      return plans;
    };
  }
  return all;
}

std::vector<File> files_of(const Mix& mix, std::span<const Measurement> measurements) {
  std::vector<File> files;
  for (const auto& [row, repetitions, trace, facts, plan, candidates] : measurements) {
    if (trace) std::ranges::move(trace_files(row, *trace, false), std::back_inserter(files));
    if (plan) files.push_back(plan_file(row, mix, *plan, candidates));
  }
  return files;
}

Result::Row public_row(const Row& row) {
  Result::Row result{row.strategy, name_of(row.status), row.plan, row.note};
  result.speedup = row.speedup;
  if (row.times) {
    result.gpu_us = row.times->gpu_us.median;
    result.wall_us = row.times->wall_us;
  }
  return result;
}

/// Adds the row of the framework's own way to run the work. Partitions would lose memory.
void adapt_to(const Framework& framework, const GraphMix& graph, std::vector<Strategy>& rivals,
              Settings& settings) {
  settings.allows_spread = true;
  std::erase_if(rivals, [](const Strategy& one) { return one.name == "partitioned"; });
  for (Strategy& rival : rivals) {
    if (rival.name == "auto") {
      rival.searches_locally = false;
      rival.plan = [&graph](const Problem& problem) {
        std::vector<Plan> plans = plan_for_framework(graph, problem);
        plans.push_back(plan_as_given(graph));
        return plans;
      };
    }
    if (!rival.by_reference) continue;  // It is one that only fuses.
    rival.obstacle = [](const Problem& problem) {
      const auto is_compiled = [](const Task& task) {
        return task.rewritable() != nullptr &&
               type_of(static_cast<cudaGraphNode_t>(task.graph_node)) == CU_GRAPH_NODE_TYPE_KERNEL;
      };
      return std::ranges::any_of(problem.mix.tasks, is_compiled)
                 ? ""
                 : "no kernel has PTX that can be fused";
    };
  }
  if (!framework.eager) return;
  Plan plan = plan_as_given(graph);
  plan.summary = "operator by operator";
  rivals.insert(rivals.begin(), {"eager", [plan](const Problem&) { return std::vector{plan}; }});
  settings.ready_made["eager"] = {.queue = framework.eager, .blocks_host = true};
}

Result compare_all(cudaGraph_t graph, const GraphOptions& options, const Framework* framework) {
  const auto turn = take_turn_to_measure();
  const detail::OutsideCapture guard;
  const GreenContext::Scope partitions;
  const GraphRequest request(graph, options, framework);
  const auto refuse_if = [&](const std::string& why) {
    if (why.empty()) return;
    throw UnsupportedError(fmt::format("{} cannot be compared, since {}", options.name, why));
  };
  if (request.fixed_node != nullptr) refuse_if(fmt::format("it has {}", request.fixed_node));
  if (request.allocations.has_any)
    refuse_if("it has an allocation or a free; allocate before the capture");
  if (!options.results_folder.empty()) {
    require_writable_results(options.results_folder, {mixes_table});
  }
  // What is loaded for the graph must go before the contexts do.
  const auto contexts = std::make_shared<ContextPool>();
  std::unique_ptr<PrivateContext> context;
  std::optional<ContextScope> scope;
  ImportedGraph imported(request);
  if (imported.graph.mix.tasks.empty()) throw InputError(options.name + " has no work to compare");
  refuse_if(imported.graph.why_fixed);

  std::optional<GraphLaunchesOnly> graphs_only;
  if (framework == nullptr) context = leave_own_context(imported);
  // Green contexts are parts of the program's context, so the plans with streams run there if they
  // may.
  if (context && !options.may_alter_process) scope.emplace(context->handle());
  if (!context && !options.may_alter_process) graphs_only.emplace();
  Settings settings{.planner = {.tune_seconds = options.tune_seconds},
                    .set_ups = default_set_ups()};
  if (context) settings.contexts = contexts;
  std::vector<Strategy> rivals =
      strategies_for(imported.graph, options.may_alter_process && framework == nullptr);
  if (framework != nullptr) adapt_to(*framework, imported.graph, rivals, settings);
  GraphComparison comparison = compare_with_original(options.name, imported, rivals, settings);
  refuse_if(comparison.why_not_measured);
  if (!context && options.may_alter_process) {
    for (Measurement& measurement : comparison.measurements) {
      if (measurement.row.times) measurement.row.add_note(shared_context_note);
    }
  }
  if (Row& original = comparison.measurements.front().row; context && original.times) {
    original.add_note("it is a copy with the same launches and edges");
  } else if (original.sm) {
    original.add_note("its trace is of a copy with the same launches and edges");
  }

  Results results{describe_run(comparison.device, settings, commit), {}};
  Result result;
  for (const Measurement& measurement : comparison.measurements) {
    results.tables[mixes_table].push_back(measurement.row);
    result.rows.push_back(public_row(measurement.row));
  }
  for (const std::string& line : describe_limits(imported.graph)) {
    result.text += printable(line) + '\n';
  }
  result.text += format_tables(results.tables);
  if (!options.results_folder.empty()) {
    write_results(options.results_folder, results,
                  files_of(imported.graph.mix, comparison.measurements));
  }
  return result;
}

}  // namespace

Result compare(cudaGraph_t graph, const GraphOptions& options) {
  return compare_all(graph, options, nullptr);
}

Result compare(cudaGraph_t graph, const GraphOptions& options, const Framework& framework) {
  return compare_all(graph, options, &framework);
}

}  // namespace fatkernel
