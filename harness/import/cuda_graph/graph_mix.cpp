#include "harness/import/cuda_graph/graph_mix.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include <fmt/core.h>

#include "harness/import/cuda_graph/transfers.hpp"
#include "harness/model/errors.hpp"
#include "harness/plan/side_by_side.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

Engine engine_of(const Task& task, const KnownMemory& memory) {
  constexpr std::size_t most_inline_bytes = 4096;
  const auto is_on_device = [&](const std::optional<AddressRange>& range) {
    if (!range) return true;
    const std::optional<KnownMemory::Area> area = memory.area_at(range->begin);
    return area && !area->on_host;
  };
  if (const auto* copy = std::get_if<Memcpy>(&task.work)) {
    return is_on_device(copy->from) && is_on_device(copy->to) ? Engine::sms : Engine::link;
  }
  if (const auto* memset = std::get_if<Memset>(&task.work)) {
    if (!is_on_device(memset->to)) return Engine::link;
    return memset->to.bytes() <= most_inline_bytes ? Engine::front_end : Engine::sms;
  }
  return task.is<EventNode>() || task.is<HostFunction>() ? Engine::front_end : Engine::sms;
}

std::size_t bytes_written(const Task& task) {
  if (const auto* memset = std::get_if<Memset>(&task.work)) return memset->to.bytes();
  const auto* copy = std::get_if<Memcpy>(&task.work);
  return copy != nullptr ? copy->to.value_or(AddressRange()).bytes() : 0;
}

Demand demand_of(const KernelLaunch& launch, const ptx::Effort& effort) {
  const double threads =
      static_cast<double>(launch.grid.volume()) * static_cast<double>(launch.block.volume());
  // Any instruction takes the turn of a multiply-add.
  return {threads * static_cast<double>(effort.global_bytes),
          2 * threads * static_cast<double>(effort.instructions)};
}

void append_addresses(std::vector<std::byte>& arguments,
                      const std::vector<AddressRange>& variables) {
  for (const AddressRange& variable : variables) {
    const std::size_t at =
        divide_up(arguments.size(), sizeof variable.begin) * sizeof variable.begin;
    arguments.resize(at + sizeof variable.begin);
    std::memcpy(&arguments[at], &variable.begin, sizeof variable.begin);
  }
}

std::vector<Task> make_tasks(const GraphSnapshot& graph, const GraphKernels& kernels,
                             const KnownMemory& memory) {
  std::vector<Task> tasks;
  for (const GraphNode& node : graph.nodes) {
    Task task = node.task;
    task.demand = {2 * static_cast<double>(bytes_written(task))};
    if (auto* launch = std::get_if<KernelLaunch>(&task.work)) {
      const GraphKernel& kernel = kernels.kernels[node.kernel];
      launch->kernel = kernel.name;
      // A framework's user cannot change how a library launches its kernels.
      const bool is_librarys = !node.operator_name.empty() && !kernel.why_unfused.empty();
      launch->why_as_given =
          node.peculiarity.empty() || is_librarys ? kernel.why_unfused : node.peculiarity;
      if (launch->why_as_given.empty()) append_addresses(launch->arguments, kernel.variables);
    } else if (kernels.has_transfers && node.peculiarity.empty()) {
      if (std::optional<KernelLaunch> own = as_kernel(task.work, memory))
        task.work = std::move(*own);
    }
    const bool by_operator = !node.operator_name.empty() && task.rewritable() == nullptr;
    if (auto* launch = std::get_if<KernelLaunch>(&task.work); launch != nullptr && by_operator)
      launch->kernel = node.operator_name;
    task.name = fmt::format("{}[{}]", by_operator ? node.operator_name : task.what(), tasks.size());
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
    const KernelLaunch* launch = task.rewritable();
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
    if (node.task.is<Memcpy>() || node.task.is<Memset>()) continue;
    const Waiting waiting =
        node.task.is<KernelLaunch>() ? kernels.kernels[node.kernel].waiting : Waiting::unknown;
    if (waiting == Waiting::unknown && node.declaration && node.task.is<KernelLaunch>()) continue;
    if (waiting != Waiting::never) result.waiters.push_back(id);
    if (waiting == Waiting::polls) pollers.push_back(id);
  }
  const Dependencies ends = without_early_edges(result.mix, result.given_edges);
  if (const std::optional<TaskId> poller = first_with_company(ends, pollers)) {
    result.why_fixed =
        fmt::format("{} polls global memory, and may be waiting for work that runs beside it",
                    result.mix.tasks[*poller].name);
  }
}

/// Whether it uses host memory that a user object may own. An upload may also hold addresses.
bool reads_host(const Task& task, const KnownMemory& memory) {
  const auto* copy = std::get_if<Memcpy>(&task.work);
  if (copy == nullptr || !copy->from) return task.is<HostFunction>();
  const std::optional<KnownMemory::Area> area = memory.area_at(copy->from->begin);
  return !area || area->on_host;
}

std::string obstacle_to_allocations(const GraphSnapshot& graph, const GraphMix& result) {
  if (!result.finder->memory.has_promises()) {
    return "a new graph could not hold its user objects; name the `buffers` to promise that the "
           "memory outlives it";
  }
  for (TaskId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    const Task& task = result.mix.tasks[id];
    if (reads_host(node.task, result.finder->memory)) {
      return task.name + " reads host memory, which the graph may own and a new one could not";
    }
    if (!node.may_use_allocations) continue;
    const std::string why = result.finder->obstacle_to_moving(node, task.rewritable());
    if (!why.empty()) return fmt::format("{} {}", task.name, why);
  }
  const std::optional<std::size_t> declaration = result.finder->find_unseen_use(graph.nodes);
  return declaration
             ? fmt::format("the nodes of declarations[{}] use it without having it as an argument",
                           *declaration)
             : "";
}

std::vector<Effects> find_effects(const GraphSnapshot& graph, const GraphMix& result,
                                  Evidence evidence) {
  std::vector<Effects> all;
  for (TaskId id = 0; id < graph.nodes.size(); ++id) {
    Effects& effects = all.emplace_back(
        result.finder->find(graph.nodes[id], result.mix.tasks[id].rewritable(), evidence));
    if (!result.efforts[id].prints) continue;
    effects.why_ordered = "it prints";
    effects.accesses = nullptr;
  }
  return all;
}

/// Sets `unnamed_outputs` and `why_unsaved`.
void find_unnamed_outputs(GraphMix& graph) {
  const bool has_buffers = !graph.finder->memory.buffers().empty();
  for (TaskId id = 0; id < graph.effects.size() && graph.why_unsaved.empty(); ++id) {
    const std::string& name = graph.mix.tasks[id].name;
    if (!graph.effects[id].has_all_writes && !has_buffers)
      graph.why_unsaved = fmt::format("what {} writes is not known", name);
    for (const Effects::Use& use : graph.effects[id].uses) {
      if (!use.is_unsaved) continue;
      graph.unnamed_outputs.emplace_back(id, use);
      if (use.is_exact) continue;
      graph.why_unsaved = fmt::format("{} writes to the {} bytes at {:#x}, which are not named",
                                      name, use.range.bytes(), use.range.begin);
    }
  }
}

void drop_edges(const GraphSnapshot& graph, GraphMix& result) {
  EffectFinder& finder = *result.finder;
  // About 3 ms for a launch, and for the graph 30 ms and 0.2 ms a node.
  finder.budget = {3'000'000, 30'000'000 + (200'000 * graph.nodes.size())};
  result.effects = find_effects(graph, result, Evidence::footprints);
  finder.budget.left = SIZE_MAX;  // For updates.
  for (TaskId id = 0; id < graph.nodes.size(); ++id)
    result.mix.tasks[id].accesses = result.effects[id].accesses;
  Dependencies edges = needed_edges(result.given_edges, result.effects);
  std::vector<Effects> promised;
  if (finder.memory.has_promises()) promised = find_effects(graph, result, Evidence::promises);
  find_unnamed_outputs(result);
  if (!promised.empty()) {
    Dependencies promised_edges = needed_edges(result.given_edges, promised);
    if (promised_edges == edges || edges.size() < graph.nodes.size()) {
      result.effects = std::move(promised);
      result.evidence = Evidence::promises;
      edges = std::move(promised_edges);
    }
  }
  result.overlaps_too_often = edges.size() < graph.nodes.size();
  for (TaskId id = 0; id < edges.size() && !result.overlaps_too_often; ++id) {
    result.mix.tasks[id].after = std::move(edges[id]);
  }
}

Access access_of(const Effects::Use& use) {
  if (!use.writes) return Access::read;
  return use.reads ? Access::read_write : Access::write;
}

/// The verifier and the timer learn from these which buffers change. So the last task whose effects
/// are not all known stands in for all such, and may use every buffer.
void add_operands(Mix& mix, std::span<const Effects> effects, const KnownMemory& memory) {
  const auto add = [&](Task& task, BufferId id, Access access) {
    if (mix.buffers[id].is_temporary) return true;
    const bool possible = task.rewritable() == nullptr || mix.buffers[id].space != Space::pageable;
    if (possible) task.operands.push_back({{id, 0, mix.buffers[id].size}, access});
    return possible;
  };
  std::vector<Task*> unknown;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    if (effects.empty() || !effects[id].is_complete) unknown.push_back(&mix.tasks[id]);
    if (effects.empty()) continue;
    for (const Effects::Use& use : effects[id].uses) {
      for (const BufferId buffer : memory.buffers_in(use.range)) {
        add(mix.tasks[id], buffer, access_of(use));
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
                  const KnownMemory& promised) {
  GraphMix result{
      .finder = std::make_shared<EffectFinder>(promised, *kernels.program, graph.declarations)};
  KnownMemory& memory = result.finder->memory;
  for (const AddressRange& range : graph.allocations) memory.add(range, KnownMemory::Owner::graph);
  for (const GraphKernel& kernel : kernels.kernels) {
    for (const AddressRange& range : kernel.variables)
      memory.add(range, KnownMemory::Owner::variable);
  }
  result.mix = {{}, make_tasks(graph, kernels, memory), true};
  for (const GraphNode& node : graph.nodes) {
    result.given_edges.push_back(node.task.after);
    result.engines.push_back(engine_of(node.task, memory));
    result.needs_whole_gpu = result.needs_whole_gpu || node.needs_whole_gpu;
  }
  result.efforts = estimate_efforts(result.mix, *kernels.program);
  find_waiters(graph, kernels, result);
  if (!graph.allocations.empty() && result.why_fixed.empty()) {
    const std::string why = obstacle_to_allocations(graph, result);
    if (!why.empty()) result.why_fixed = "it has an allocation that cannot be moved, as " + why;
  }
  if (graph.nodes.size() <= max_reordered_nodes) {
    drop_edges(graph, result);
  } else if (memory.buffers().empty()) {
    result.why_unsaved = "it has too many nodes for their writes to be worked out";
  }
  result.mix.buffers = memory.buffers();
  add_operands(result.mix, result.effects, memory);
  return result;
}

Mix with_all_outputs(const GraphMix& graph) {
  constexpr std::size_t most_pieces = 65536;  // Each is saved by a copy of its own.
  const auto refuse = [](const std::string& why) {
    throw InputError(
        why +
        "; the graph will be run many times, so name all the memory that it writes in `buffers`");
  };
  if (!graph.why_unsaved.empty()) refuse(graph.why_unsaved);
  std::map<std::uintptr_t, TaskId> writers;  // By the starts of their ranges.
  std::vector<AddressRange> ranges;
  for (const auto& [task, use] : graph.unnamed_outputs) {
    const ByteSpans whole = {{0, static_cast<std::int64_t>(use.range.bytes())}};
    const ByteSpans& spans = use.spans ? *use.spans : whole;
    for (const ByteSpan span : spans)
      writers[ranges.emplace_back(span.from(use.range.begin - spans.front().begin)).begin] = task;
    if (ranges.size() > 64 * most_pieces) break;
  }
  if (ranges.size() <= 64 * most_pieces) ranges = join_ranges(std::move(ranges), false);
  if (ranges.size() > most_pieces)
    refuse(fmt::format("it writes over {} separate ranges", most_pieces));

  Mix mix = graph.mix;
  const KnownMemory& memory = graph.finder->memory;
  for (const AddressRange& range : ranges) {
    const std::optional<KnownMemory::Area> area = memory.allocation_at(range.begin);
    const Space space = !area ? Space::pageable : area->on_host ? Space::mapped : Space::device;
    for (const AddressRange& part : memory.unnamed_parts(range)) {
      mix.tasks[writers.at(range.begin)].operands.push_back(
          {{mix.buffers.size(), 0, part.bytes()}, Access::read_write});
      mix.buffers.push_back({.name = fmt::format("the memory at {:#x}", part.begin),
                             .size = part.bytes(),
                             .space = space,
                             .type = ElementType::u8,
                             .borrowed = std::bit_cast<void*>(part.begin),
                             .is_incidental = true});
    }
  }
  return mix;
}

}  // namespace fatkernel
