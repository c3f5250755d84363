#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include <fatkernel/detail/outside_capture.hpp>
#include <fatkernel/graph.hpp>

#include "harness/gpu/graph_launches_only.hpp"
#include "harness/gpu/green_contexts.hpp"
#include "harness/graph/account.hpp"
#include "harness/measure/run_context.hpp"
#include "harness/model/errors.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"
#include "harness/report/version.hpp"
#include "library/gpu_turn.hpp"
#include "library/graph_contest.hpp"
#include "library/imported_graph.hpp"
#include "library/private_context.hpp"

namespace fatkernel {
namespace {

constexpr const char* how_to_allow = "set GraphOptions::may_alter_process to run it all the same";

/// Why no plan may use green contexts. Empty if they may.
std::string why_no_partitions(const GraphMix& graph, const GraphOptions& options) {
  // The strategies see only the kernels that can be spliced.
  if (graph.needs_whole_gpu)
    return "a cooperative or cluster launch or a child graph may need every SM";
  if (options.may_alter_process) return "";
  return fmt::format("the driver loses memory with each green context; {}", how_to_allow);
}

/// Makes a strategy's plans ones that GraphLaunchesOnly allows.
void replay_as_graphs(const std::string& strategy, std::vector<Plan>& plans) {
  if (strategy == baseline_strategy || strategy == "streams") {
    throw UnsupportedError(
        fmt::format("this graph runs only in the program's context, and plain launches on other "
                    "streams would slow that context's graphs for good; {}",
                    how_to_allow));
  }
  for (Plan& plan : plans) {
    if (!std::exchange(plan.as_graph, true)) plan.summary += ", as a graph";
  }
}

std::vector<Strategy> strategies_for(const GraphMix& graph, const GraphOptions& options) {
  std::vector<Strategy> all = strategies();
  const std::string why = why_no_partitions(graph, options);
  for (Strategy& strategy : all) {
    strategy.polishes = strategy.polishes && !graph.needs_whole_gpu;
    strategy.plan = [why, inner = strategy](const Problem& problem) {
      std::vector<Plan> plans = inner.plan(problem);
      if (!why.empty()) {
        std::erase_if(plans, [](const Plan& one) { return !one.partition_sms.empty(); });
      }
      if (plans.empty()) throw UnsupportedError(why);
      if (GraphLaunchesOnly::is_active()) replay_as_graphs(inner.name, plans);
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

}  // namespace

Result compare(cudaGraph_t graph, const GraphOptions& options) {
  const GpuTurn turn(/*runs_graph=*/true);
  const detail::OutsideCapture guard;
  const GreenContext::Scope partitions;
  const GraphRequest request(graph, options);
  const auto refuse_if = [&](const std::string& why) {
    if (why.empty()) return;
    throw UnsupportedError(fmt::format("{} cannot be compared, since {}", options.name, why));
  };
  refuse_if(request.refusal);
  if (!options.results_folder.empty()) {
    require_writable_results(options.results_folder, {mixes_table});
  }
  PrivateContext context;
  ImportedGraph imported(graph, request);
  if (imported.graph.mix.tasks.empty()) throw InputError(options.name + " has no work to compare");
  refuse_if(imported.graph.why_fixed);
  require_outputs_named(imported.graph);
  std::optional<GraphLaunchesOnly> graphs_only;
  if (!options.may_alter_process) {
    context = move_to_private_context(imported);
    if (!context) graphs_only.emplace();
  }
  const Settings settings{.wishes = {.tune_seconds = options.tune_seconds}};
  GraphContest contest =
      run_contest(options.name, imported, strategies_for(imported.graph, options), settings);
  if (Row& original = contest.measurements.front().row; context && original.times) {
    original.add_note("it is a copy with the same launches and edges");
  } else if (original.sm) {
    original.add_note("its trace is of a copy with the same launches and edges");
  }

  Results results{describe_run(contest.device, settings, commit), {}};
  Result result;
  for (const Measurement& measurement : contest.measurements) {
    results.tables[mixes_table].push_back(measurement.row);
    result.rows.push_back(public_row(measurement.row));
  }
  for (const std::string& line : describe_limits(imported.graph)) {
    result.text += printable(line) + '\n';
  }
  result.text += format_tables(results.tables);
  if (!options.results_folder.empty()) {
    write_results(options.results_folder, results,
                  files_of(imported.graph.mix, contest.measurements));
  }
  return result;
}

}  // namespace fatkernel
