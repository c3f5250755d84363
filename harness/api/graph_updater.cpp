#include "harness/api/graph_updater.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include <fatkernel/detail/outside_capture.hpp>

#include "harness/api/graph_reader.hpp"
#include "harness/import/cuda_graph/transfers.hpp"
#include "harness/runtime/driver.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace detail {
namespace {

/// Of the launches, the one whose parameters hold this byte.
std::size_t launch_at(const Executable& executable, std::size_t offset) {
  return std::ranges::upper_bound(executable.launches, offset, {},
                                  &Executable::Launch::parameters) -
         executable.launches.begin() - 1;
}

std::vector<std::size_t> nodes_of_launches(const Executable& executable) {
  std::vector<std::size_t> nodes;
  for (std::size_t id = 0; id < executable.nodes.size(); ++id) {
    if (executable.nodes[id].work == Executable::Work::launch) nodes.push_back(id);
  }
  return nodes;
}

/// CUDA may refuse to give a memset another size, and either one memory of another kind.
bool is_patchable(const Task& first, const Task& now, const KnownMemory& memory) {
  const auto is_alike = [&](const std::optional<AddressRange>& one,
                            const std::optional<AddressRange>& other) {
    const auto kind_of = [&](const std::optional<AddressRange>& range) {
      const std::optional<KnownMemory::Area> area =
          memory.area_at(range.value_or(AddressRange()).begin);
      return area ? std::pair(area->on_host, area->is_local) : std::pair(true, false);
    };
    return kind_of(one) == kind_of(other);
  };
  if (const auto* memset = std::get_if<Memset>(&first.work)) {
    const AddressRange to = std::get<Memset>(now.work).to;
    return to.bytes() == memset->to.bytes() && is_alike(memset->to, to);
  }
  const auto& [one, other] = std::tie(std::get<Memcpy>(first.work), std::get<Memcpy>(now.work));
  return is_alike(one.from, other.from) && is_alike(one.to, other.to);
}

/// Where each allocation lies in the blocks.
auto layout_of(const GraphAllocations& allocations) {
  AddressMap numbered{allocations.blocks};
  for (std::size_t i = 0; i < allocations.blocks.size(); ++i) numbered.to.push_back(i << 48);
  return to_vector(allocations.lifetimes, [&](const GraphAllocations::Lifetime& one) {
    return std::pair(one.free, numbered(one.range));
  });
}

}  // namespace

GraphUpdater::GraphUpdater(std::unique_ptr<ImportedGraph> imported,
                           std::unique_ptr<LoadedExecutable> loaded, GraphNodes nodes,
                           const Plan& plan)
    : imported_(std::move(imported)),
      loaded_(std::move(loaded)),
      nodes_(std::move(nodes)),
      slots_(imported_->snapshot.nodes.size()),
      task_of_(nodes_.size()),
      is_patched_(nodes_.size()),
      has_prefetches_(std::ranges::any_of(plan.steps, &Step::prefetch)) {
  const Executable& executable = loaded_->executable();
  for (std::size_t id = 0; id < executable.nodes.size(); ++id) {
    if (executable.nodes[id].work == Executable::Work::external)
      slots_[executable.nodes[id].row].node = id;
  }
  const std::vector<std::size_t> launches = nodes_of_launches(executable);
  for (const auto& [task, place] : executable.arguments) {
    slots_[task].arguments = place;
    slots_[task].node = launches[launch_at(executable, place.offset)];
  }
  for (TaskId task = 0; task < slots_.size(); ++task) {
    Slot& slot = slots_[task];
    const FlatGraph::Node& node = imported_->flat.nodes[imported_->snapshot.nodes[task].position];
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) slot.layout = layout_of_parameters(node.handle);
    slot.first.is_plain = imported_->graph.mix.tasks[task].rewritable() != nullptr;
    slot.first.read(node.handle, node.type, slot.layout, imported_->moves, nullptr);
    task_of_[slot.node] = task;
  }
  for (const Step& step : plan.steps) {
    if (step.form != Form::chains) continue;
    for (const TaskId task : step.tasks) {
      slots_[task].is_chained = true;
      Chains& chains = chains_[slots_[task].node];
      chains.tasks.push_back(task);
      chains.piece_threads = step.piece_threads;
    }
  }
}

std::string GraphUpdater::update(cudaGraphExec_t instance, cudaGraph_t recaptured) {
  const std::scoped_lock lock(mutex_);
  const FlatGraph graph(recaptured);
  const GraphAllocations allocations(graph);
  if (std::string why = compare_shapes(graph, allocations); !why.empty()) return why;
  const AddressMap moves{allocations.blocks, imported_->moves.to};

  std::vector<Change> changes;
  if (std::string why = find_changes(graph, moves, true, changes); !why.empty()) return why;
  // What is examined is compared with the others' effects, so those must be as they are now.
  if (std::ranges::any_of(changes, &Change::has_used_leeway) &&
      std::ranges::any_of(changes, &Change::is_examined)) {
    if (std::string why = find_changes(graph, moves, false, changes); !why.empty()) return why;
  }
  if (std::string why = check_dropped_edges(changes); !why.empty()) return why;
  if (std::string why = check_chains(changes); !why.empty()) return why;

  const auto write = [&](const Slot& slot, const std::vector<std::byte>& arguments) {
    if (slot.arguments)
      std::ranges::copy(arguments,
                        reinterpret_cast<std::byte*>(loaded_->bytes_at(*slot.arguments)));
  };
  for (TaskId task = 0; task < slots_.size(); ++task) {
    const KernelLaunch* first = imported_->graph.mix.tasks[task].launch();
    if (slots_[task].has_differed && first != nullptr) write(slots_[task], first->arguments);
  }
  for (const Change& change : changes) {
    Slot& slot = slots_[change.task];
    write(slot, change.arguments);
    is_patched_[slot.node] = slot.has_differed = true;
  }
  if (std::ranges::any_of(changes, [](const Change& one) { return one.effects.has_value(); })) {
    stop_prefetching();
  }
  return patch(instance, graph, moves);
}

std::string GraphUpdater::find_changes(const FlatGraph& graph, const AddressMap& moves,
                                       bool uses_leeway, std::vector<Change>& changes) {
  changes.clear();
  changes.reserve(slots_.size());
  NodeValues values;
  for (TaskId task = 0; task < slots_.size(); ++task) {
    const Slot& slot = slots_[task];
    const FlatGraph::Node& node = graph.nodes[imported_->snapshot.nodes[task].position];
    std::string why;
    if (!values.read(node.handle, node.type, slot.layout, moves, &slot.first)) {
      why = "has another kernel or other attributes, or is a copy or memset of another kind";
    } else if (values.variable != slot.first.variable) {
      Change& change = changes.emplace_back(task);
      if (is_harmless(values, uses_leeway, change)) {
        change.arguments.assign(values.arguments().begin(), values.arguments().end());
      } else {
        change.is_examined = true;
        why = examine(node, moves, values, change);
      }
    }
    if (!why.empty()) return fmt::format("{} {}", imported_->graph.mix.tasks[task].name, why);
  }
  return "";
}

std::string GraphUpdater::compare_shapes(const FlatGraph& graph,
                                         const GraphAllocations& allocations) const {
  const FlatGraph& first = imported_->flat;
  if (!std::ranges::equal(graph.nodes, first.nodes, {}, &FlatGraph::Node::type,
                          &FlatGraph::Node::type)) {
    return "it has other nodes than the graph that was optimized";
  }
  if (graph.edges != first.edges) return "it has other edges than the graph that was optimized";
  if (!allocations.obstacle.empty() ||
      layout_of(allocations) != layout_of(imported_->allocations)) {
    return "its allocations have other sizes or places than those of the graph that was optimized";
  }
  return "";
}

bool GraphUpdater::is_harmless(const NodeValues& values, bool uses_leeway, Change& change) {
  const TaskId task = change.task;
  const GraphMix& graph = imported_->graph;
  const GraphNode& node = imported_->snapshot.nodes[task];
  const KernelLaunch* const launch = graph.mix.tasks[task].rewritable();
  Slot& slot = slots_[task];
  if (launch == nullptr || !node.task.is<KernelLaunch>() || node.declaration ||
      !values.has_shape_of(slot.first))
    return false;
  const bool has_promises = graph.finder->memory.has_promises();
  // Without promises, only the footprint shows whether a buffer that is prefetched is still in use.
  const bool needs_footprint = slot.is_chained || (has_prefetches_ && !has_promises) ||
                               (graph.evidence == Evidence::footprints && !graph.effects.empty() &&
                                dropped_edges().has_any(task));
  if (needs_footprint && graph.finder->may_change_footprint(*launch, values.arguments())) {
    if (!leeway_) {
      leeway_.emplace(graph, [this](TaskId one, TaskId other) {
        return dropped_edges().has(one, other) ||
               (slots_[one].is_chained && slots_[one].node == slots_[other].node);
      });
    }
    // The chains of pieces depend on how the pointers are aligned too.
    const bool is_cut = slot.is_chained && chains_.at(slot.node).piece_threads > 0;
    change.has_used_leeway = uses_leeway && !is_cut && leeway_->allows(task, values.arguments());
    if (!change.has_used_leeway) return false;
  }
  if (!has_promises) return true;
  if (!slot.harmless_values) slot.harmless_values = graph.finder->harmless_values(*launch);
  const std::span<const std::byte> before = slot.first.arguments();
  const std::span<const std::byte> now = values.arguments();
  for (std::size_t word = 0; word < now.size() / ptx::word_bytes; ++word) {
    std::uintptr_t value = 0;
    std::memcpy(&value, &now[word * sizeof value], sizeof value);
    if (std::memcmp(&value, &before[word * sizeof value], sizeof value) == 0) continue;
    const AddressRange range = (*slot.harmless_values)[word];
    if (value < range.begin || value >= range.end) return false;
  }
  return true;
}

std::string GraphUpdater::examine(const FlatGraph::Node& node, const AddressMap& moves,
                                  const NodeValues& values, Change& change) {
  const GraphMix& graph = imported_->graph;
  const Slot& slot = slots_[change.task];
  const GraphNode& first = imported_->snapshot.nodes[change.task];
  const KernelLaunch* const first_launch = graph.mix.tasks[change.task].rewritable();
  std::optional<GraphNode> transfer;
  std::optional<KernelLaunch> launch;
  if (first.task.is<Memcpy>() || first.task.is<Memset>()) {
    transfer = {.task = {"", read_transfer(node, moves)},
                .may_use_allocations = first.may_use_allocations};
    if (!slot.arguments && !is_patchable(first.task, transfer->task, graph.finder->memory)) {
      return "has memory of another kind, or is a memset of another size";
    }
    if (first_launch != nullptr) launch = as_kernel(transfer->task.work, graph.finder->memory);
  } else if (first_launch != nullptr) {
    launch = *first_launch;
    values.apply_to(*launch);
  }
  if (slot.arguments) {
    if (!launch || !launch->has_shape_of(*first_launch)) {
      return "was rewritten for another grid, block, size or kind of memory";
    }
    change.arguments = launch->arguments;
  }

  const GraphNode& now = transfer ? *transfer : first;
  const KernelLaunch* const now_launch = launch ? &*launch : nullptr;
  if (first.may_use_allocations) {
    std::string why = graph.finder->obstacle_to_moving(now, now_launch);
    if (!why.empty()) return "could miss an allocation that was moved, as it " + why;
  }
  if (graph.effects.empty()) return "";
  const Effects& before = graph.effects[change.task];
  std::optional<Effects> effects;
  if (slot.is_chained) {
    effects = graph.finder->find(now, now_launch, Evidence::footprints);
    change.accesses = effects->accesses;
    if (!change.accesses)
      return "can no longer be in a block chain, as what it writes is not known or may be watched";
  }
  if (!dropped_edges().has_any(change.task)) {
    change.effects = before;  // Its edges are all kept, but what it prefetches may be gone.
    return "";
  }
  if (first.declaration) {
    effects = {.why_ordered = "its declaration may no longer hold"};
  } else if (!effects || graph.evidence != Evidence::footprints) {
    effects = graph.finder->find(now, now_launch, graph.evidence);
  }
  const auto is_within_first = [&](const Effects::Use& use) {
    return std::ranges::any_of(before.uses, [&](const Effects::Use& old) {
      return old.range == use.range && old.spans == use.spans && (old.writes || !use.writes);
    });
  };
  const auto marks_of = [](const Effects& one) {
    return std::tuple(one.why_ordered.empty(), one.is_visible, one.accumulates, one.zeroes,
                      one.uses.size());
  };
  if (marks_of(*effects) != marks_of(before) ||
      !std::ranges::all_of(effects->uses, is_within_first))
    change.effects = std::move(effects);
  return "";
}

const DroppedEdges& GraphUpdater::dropped_edges() {
  if (!dropped_) dropped_.emplace(imported_->graph.given_edges, imported_->dependencies);
  return *dropped_;
}

std::string GraphUpdater::check_dropped_edges(const std::vector<Change>& changes) {
  const GraphMix& graph = imported_->graph;
  const auto matters = [&](const Change& one) {
    return one.effects && dropped_edges().has_any(one.task);
  };
  if (std::ranges::none_of(changes, matters)) return "";
  std::vector<const Effects*> effects =
      to_vector(graph.effects, [](const Effects& one) { return &one; });
  std::vector<bool> changed(effects.size());
  for (const Change& change : changes) {
    if (!change.effects) continue;
    effects[change.task] = &*change.effects;
    changed[change.task] = true;
  }
  const auto conflict = dropped_edges().find_conflict(changed, effects);
  if (!conflict) return "";
  const auto [task, other] = *conflict;
  const std::string& why = effects[task]->why_ordered;
  return fmt::format("{} now needs its order with {}, which was dropped{}",
                     graph.mix.tasks[task].name, graph.mix.tasks[other].name,
                     why.empty() ? "" : ": " + why);
}

std::string GraphUpdater::check_chains(const std::vector<Change>& changes) {
  const Mix& mix = imported_->graph.mix;
  std::map<std::size_t, std::vector<ChainTask>> changed;  // By node.
  for (const Change& change : changes) {
    if (!change.accesses) continue;
    auto& [tasks, piece_threads, first] = chains_.at(slots_[change.task].node);
    if (!first)
      first.emplace(mix, imported_->dependencies, tasks, imported_->code.backend, piece_threads);
    std::vector<ChainTask>& now =
        changed.try_emplace(slots_[change.task].node, first->tasks).first->second;
    now[std::ranges::find(tasks, change.task) - tasks.begin()].accesses = change.accesses.get();
  }
  for (const auto& [node, now] : changed) {
    const auto& [tasks, piece_threads, first] = chains_.at(node);
    if (chains_hold(first->tasks, first->chain_of, now)) continue;
    return fmt::format("{} and the nodes after it now share data across their block chains",
                       mix.tasks[tasks.front()].name);
  }
  return "";
}

/// The buffers that the plan prefetches may have been freed once tasks use others.
void GraphUpdater::stop_prefetching() {
  const Executable& executable = loaded_->executable();
  std::vector<std::size_t> launches;
  for (const Executable::Relocation& relocation : executable.relocations) {
    if (relocation.target != Executable::Target::prefetch) continue;
    if (launches.empty()) launches = nodes_of_launches(executable);
    std::memset(loaded_->bytes_at(relocation.at), 0, sizeof(Prefetch));
    is_patched_[launches[launch_at(executable, relocation.at.offset)]] = true;
  }
}

std::string GraphUpdater::patch(cudaGraphExec_t instance, const FlatGraph& graph,
                                const AddressMap& moves) {
  std::vector<std::size_t> order;
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    if (is_patched_[id]) order.push_back(id);
  }
  const auto node_of = [&](std::size_t id) {
    return graph.nodes[imported_->snapshot.nodes[task_of_[id]].position];
  };
  // CUDA may refuse a copy or a memset, so those go first.
  std::ranges::partition(order, [&](std::size_t id) {
    return !slots_[task_of_[id]].arguments && node_of(id).type != CU_GRAPH_NODE_TYPE_KERNEL;
  });
  for (const std::size_t id : order) {
    const Slot& slot = slots_[task_of_[id]];
    try {
      if (slot.arguments) {
        loaded_->patch(id, instance, nodes_[id]);
      } else {
        patch_like(node_of(id).handle, slot.layout, moves, instance, nodes_[id]);
      }
    } catch (const CudaError& error) {
      if (id != order.front()) throw;
      cudaGetLastError();
      return fmt::format(
          "CUDA refused it, as it does if the instance was not instantiated from graph(): {}",
          error.what());
    }
  }
  return "";
}

}  // namespace detail

bool OptimizedGraph::update(cudaGraphExec_t instance, cudaGraph_t recaptured,
                            std::string& why_not) const {
  if (instance == nullptr || recaptured == nullptr) {
    throw InputError("update needs an instance and a graph, and one is null");
  }
  const detail::OutsideCapture guard;
  if (updater_) {
    why_not = updater_->update(instance, recaptured);
    return why_not.empty();
  }
  CUgraphExecUpdateResultInfo info{};
  const CUresult result = FATKERNEL_DRIVER_TRY(cuGraphExecUpdate, instance, recaptured, &info);
  why_not = result == CUDA_SUCCESS ? ""
                                   : fmt::format(
                                         "the graph was left unchanged, and cudaGraphExecUpdate "
                                         "refuses this one with result {}",
                                         static_cast<int>(info.result));
  return why_not.empty();
}

bool OptimizedGraph::update(cudaGraphExec_t instance, cudaGraph_t recaptured) const {
  std::string why_not;
  return update(instance, recaptured, why_not);
}

}  // namespace fatkernel
