#include "harness/import/cuda_graph/graph_mix.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include <fmt/core.h>

#include "harness/import/cuda_graph/needed_edges.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/side_by_side.hpp"

namespace fatkernel {
namespace {

using Kind = GraphNode::Kind;

const char* name_of(Kind kind) {
  switch (kind) {
    case Kind::copy:
      return "copy";
    case Kind::memset:
      return "memset";
    case Kind::host_function:
      return "host function";
    case Kind::child_graph:
      return "child graph";
    default:
      return "event";
  }
}

Engine engine_of(const GraphNode& node, const KnownMemory& memory) {
  constexpr std::size_t most_inline_bytes = 4096;
  const auto is_on_device = [&](const std::optional<AddressRange>& range) {
    if (!range) return true;
    const std::optional<KnownMemory::Area> area = memory.area_at(range->begin);
    return area && !area->on_host;
  };
  if (!is_on_device(node.source) || !is_on_device(node.destination)) return Engine::link;
  const bool is_inline = node.kind == Kind::memset && node.destination &&
                         node.destination->bytes() <= most_inline_bytes;
  return is_inline || node.kind == Kind::event || node.kind == Kind::host_function
             ? Engine::front_end
             : Engine::sms;
}

Demand demand_of(const KernelLaunch& launch, const ptx::Effort& effort) {
  const double threads =
      static_cast<double>(launch.grid.volume()) * static_cast<double>(launch.block.volume());
  // Any instruction takes the turn of a multiply-add.
  return {threads * static_cast<double>(effort.global_bytes),
          2 * threads * static_cast<double>(effort.instructions)};
}

/// Makes a kernel's task a LibraryCall that launches it as it was given.
void keep_as_given(Task& task, std::string why) {
  KernelLaunch launch = std::move(std::get<KernelLaunch>(task.work));
  task.work = std::move(launch.as_given);
  task.stands_for = std::move(launch.kernel);
  task.why_unfused = std::move(why);
}

std::vector<Task> make_tasks(const GraphSnapshot& graph, const GraphKernels& kernels) {
  std::vector<Task> tasks;
  for (const GraphNode& node : graph.nodes) {
    Task task{.name = "", .work = node.as_given, .after = node.after, .demand = Demand()};
    if (node.kind != Kind::kernel) {
      task.stands_for = name_of(node.kind);
      if (node.destination) task.demand = {2 * static_cast<double>(node.destination->bytes())};
    } else {
      const GraphKernel& kernel = kernels.kernels[node.kernel];
      auto& launch = task.work.emplace<KernelLaunch>(node.launch);
      launch.kernel = kernel.name;
      launch.as_given = node.as_given;
      if (const std::string& why = node.peculiarity.empty() ? kernel.why_unfused : node.peculiarity;
          !why.empty()) {
        keep_as_given(task, why);
      }
    }
    task.name = fmt::format("{}[{}]", task.what(), tasks.size());
    tasks.push_back(std::move(task));
  }
  return tasks;
}

/// Sets the kernels' demands too.
std::vector<ptx::Effort> estimate_efforts(Mix& mix, const PtxProgram& program) {
  std::map<std::string, ptx::EffortEstimator> estimators;
  std::vector<ptx::Effort> efforts;
  for (Task& task : mix.tasks) {
    ptx::Effort& effort = efforts.emplace_back();
    const KernelLaunch* launch = task.launch();
    if (launch == nullptr) continue;
    effort = estimators.try_emplace(launch->kernel, program.facts(launch->kernel))
                 .first->second.of(*launch);
    task.demand = demand_of(*launch, effort);
  }
  return efforts;
}

void find_waiters(const GraphSnapshot& graph, const GraphKernels& kernels, GraphMix& result) {
  std::vector<TaskId> pollers;
  for (TaskId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (node.kind == Kind::copy || node.kind == Kind::memset) continue;
    const Waiting waiting =
        node.kind == Kind::kernel ? kernels.kernels[node.kernel].waiting : Waiting::unknown;
    if (waiting != Waiting::never) result.waiters.push_back(id);
    if (waiting == Waiting::polls) pollers.push_back(id);
  }
  if (const std::optional<TaskId> poller = first_with_company(result.given_edges, pollers)) {
    result.why_fixed =
        fmt::format("{} polls global memory, and may be waiting for work that runs beside it",
                    result.mix.tasks[*poller].name);
  }
}

std::vector<Effects> find_effects(const GraphSnapshot& graph, const Mix& mix,
                                  const PtxProgram& program, const KnownMemory& memory) {
  EffectFinder finder(memory);
  std::vector<Effects> effects;
  for (TaskId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (const KernelLaunch* launch = mix.tasks[id].launch()) {
      effects.push_back(finder.of_launch(*launch, program.facts(launch->kernel)));
    } else if ((node.kind == Kind::copy || node.kind == Kind::memset) && node.peculiarity.empty()) {
      effects.push_back(finder.of_transfer(node));
    } else {
      effects.push_back({.why_ordered = "what it touches is not known"});
    }
  }
  return effects;
}

Access access_of(const Touch& touch) {
  if (!touch.writes) return Access::read;
  return touch.reads ? Access::read_write : Access::write;
}

/// The verifier and the timer learn from these which buffers change. So the last task whose effects
/// are not all known stands in for all such, and may use every buffer.
void add_operands(Mix& mix, std::span<const Effects> effects, const KnownMemory& memory) {
  const auto add = [&](Task& task, BufferId id, Access access) {
    const bool possible = task.is_library_call() || mix.buffers[id].space != Space::pageable;
    if (possible) task.operands.push_back({{id, 0, mix.buffers[id].size}, access});
    return possible;
  };
  std::vector<Task*> unknown;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    if (effects.empty() || !effects[id].is_complete) unknown.push_back(&mix.tasks[id]);
    if (effects.empty()) continue;
    for (const Touch& touch : effects[id].touches) {
      for (const BufferId buffer : memory.buffers_in(touch.range)) {
        add(mix.tasks[id], buffer, access_of(touch));
      }
    }
  }
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    for (Task* task : std::views::reverse(unknown)) {
      if (add(*task, id, Access::read_write)) break;
    }
  }
}

}  // namespace

GraphMix make_mix(const GraphSnapshot& graph, const GraphKernels& kernels,
                  const KnownMemory& memory) {
  GraphMix result{.mix = {memory.buffers(), make_tasks(graph, kernels), true}};
  for (const GraphNode& node : graph.nodes) {
    result.given_edges.push_back(node.after);
    result.engines.push_back(engine_of(node, memory));
    result.needs_whole_gpu = result.needs_whole_gpu || node.needs_whole_gpu;
  }
  result.efforts = estimate_efforts(result.mix, *kernels.program);
  find_waiters(graph, kernels, result);
  if (memory.has_promises() && graph.nodes.size() <= max_reordered_nodes) {
    result.effects = find_effects(graph, result.mix, *kernels.program, memory);
    Dependencies edges = needed_edges(result.given_edges, result.effects);
    for (TaskId id = 0; id < edges.size(); ++id) result.mix.tasks[id].after = std::move(edges[id]);
  }
  add_operands(result.mix, result.effects, memory);
  return result;
}

void require_outputs_named(const GraphMix& graph) {
  constexpr const char* remedy =
      "the graph will be run many times, so name all the memory that it writes in `buffers`";
  if (graph.mix.buffers.empty()) throw InputError(remedy);
  for (TaskId id = 0; id < graph.effects.size(); ++id) {
    for (const Touch& touch : graph.effects[id].touches) {
      if (!touch.is_unsaved) continue;
      throw InputError(fmt::format("{} writes to the {} bytes at {:#x}, which are not named; {}",
                                   graph.mix.tasks[id].name, touch.range.bytes(), touch.range.begin,
                                   remedy));
    }
  }
}

}  // namespace fatkernel
