#include "harness/import/cuda_graph/graph_mix.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/plan/side_by_side.hpp"
#include "harness/toolchain/cpp_name.hpp"

namespace fatkernel {
namespace {

std::vector<GraphKernel> name_kernels(std::span<const LoadedKernel> loaded) {
  constexpr std::size_t most_bytes = 60;  // Libraries' names run to thousands.
  std::map<std::string, std::size_t> uses;
  std::vector<GraphKernel> kernels;
  for (const LoadedKernel& kernel : loaded) {
    CppName readable = demangle(kernel.symbol);
    readable.parameters.reset();
    if (readable.text().size() > most_bytes && !readable.template_arguments.empty()) {
      readable.template_arguments = "<...>";
    }
    std::string name = readable.text();
    if (name.size() > most_bytes) name.replace(most_bytes - 3, std::string::npos, "...");
    const std::size_t count = ++uses[name];
    kernels.push_back({count == 1 ? name : fmt::format("{} #{}", name, count)});
  }
  return kernels;
}

void examine(const LoadedKernel& loaded, const FoundPtx& found, GraphKernel& kernel) {
  kernel.why_unfused = found.trouble;
  if (!found.module) return;
  const ptx::KernelFacts facts =
      ptx::examine(*found.module, *found.module->function(loaded.symbol));
  // A grid's barrier is a loop that polls too, and would hide any other.
  if (facts.polls && !facts.cooperative) kernel.waiting = Waiting::polls;
  // What is refused may wait where no loop shows it, as behind a virtual call.
  if (facts.refusal.empty()) kernel.waiting = Waiting::never;
  kernel.why_unfused = facts.refusal;
  if (!facts.refusal.empty() || !ptx::uses_program_variables(facts)) return;
  kernel.why_unfused =
      "it uses a __device__ or __constant__ variable, and must see the program's own; pass the "
      "data as an argument to have it fused";
}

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

std::vector<Task> make_tasks(const GraphSnapshot& graph, const GraphKernels& kernels) {
  std::vector<Task> tasks;
  for (const GraphNode& node : graph.nodes) {
    Task task = node.task;
    task.demand = {2 * static_cast<double>(bytes_written(task))};
    if (auto* launch = std::get_if<KernelLaunch>(&task.work)) {
      const GraphKernel& kernel = kernels.kernels[node.kernel];
      launch->kernel = kernel.name;
      launch->why_as_given = node.peculiarity.empty() ? kernel.why_unfused : node.peculiarity;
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
    if (waiting != Waiting::never) result.waiters.push_back(id);
    if (waiting == Waiting::polls) pollers.push_back(id);
  }
  if (const std::optional<TaskId> poller = first_with_company(result.given_edges, pollers)) {
    result.why_fixed =
        fmt::format("{} polls global memory, and may be waiting for work that runs beside it",
                    result.mix.tasks[*poller].name);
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

GraphKernels gather_kernels(std::span<const LoadedKernel> loaded, std::span<const FoundPtx> found,
                            const DeviceSpec& device, const DiskCache& cache) {
  std::vector<GraphKernel> kernels = name_kernels(loaded);
  std::map<std::pair<const ptx::Module*, std::string_view>, std::size_t> uses;
  for (std::size_t i = 0; i < kernels.size(); ++i)
    ++uses[{found[i].module.get(), loaded[i].symbol}];
  PtxKernels fusable{.are_loaded = true};
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const auto& module = found[i].module;
    if (module && uses[{module.get(), loaded[i].symbol}] > 1) {
      kernels[i].why_unfused =
          "its name is ambiguous, since the graph runs two kernels that have it; rename one";
    } else {
      examine(loaded[i], found[i], kernels[i]);
    }
    if (!kernels[i].why_unfused.empty()) continue;
    const ModuleId id = std::ranges::find(fusable.modules, module) - fusable.modules.begin();
    if (id == fusable.modules.size()) fusable.modules.push_back(module);
    fusable.places[kernels[i].name] = {id, loaded[i].symbol, found[i].build};
  }
  auto program = std::make_unique<PtxProgram>(std::move(fusable), device, cache);
  for (GraphKernel& kernel : kernels) {
    if (kernel.why_unfused.empty()) kernel.why_unfused = program->refusal(kernel.name);
  }
  return {std::move(kernels), std::move(program)};
}

GraphMix make_mix(const GraphSnapshot& graph, const GraphKernels& kernels,
                  const KnownMemory& memory) {
  GraphMix result{.mix = {memory.buffers(), make_tasks(graph, kernels), true}};
  for (const GraphNode& node : graph.nodes) {
    result.given_edges.push_back(node.task.after);
    result.engines.push_back(engine_of(node.task, memory));
    result.needs_whole_gpu = result.needs_whole_gpu || node.needs_whole_gpu;
  }
  result.efforts = estimate_efforts(result.mix, *kernels.program);
  find_waiters(graph, kernels, result);
  if (memory.has_promises() && graph.nodes.size() <= max_reordered_nodes) {
    result.effects = find_effects(graph, result.mix, *kernels.program, memory);
    Dependencies edges = needed_edges(result.given_edges, result.effects);
    result.overlaps_too_often = edges.size() < graph.nodes.size();
    for (TaskId id = 0; id < edges.size() && !result.overlaps_too_often; ++id) {
      result.mix.tasks[id].after = std::move(edges[id]);
    }
  }
  add_operands(result.mix, result.effects, memory);
  return result;
}

void require_outputs_named(const GraphMix& graph) {
  constexpr const char* remedy =
      "the graph will be run many times, so name all the memory that it writes in `buffers`";
  if (graph.mix.buffers.empty()) throw InputError(remedy);
  for (TaskId id = 0; id < graph.effects.size(); ++id) {
    for (const Effects::Use& use : graph.effects[id].uses) {
      if (!use.is_unsaved) continue;
      throw InputError(fmt::format("{} writes to the {} bytes at {:#x}, which are not named; {}",
                                   graph.mix.tasks[id].name, use.range.bytes(), use.range.begin,
                                   remedy));
    }
  }
}

}  // namespace fatkernel
