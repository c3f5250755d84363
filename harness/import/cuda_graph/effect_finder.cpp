#include "harness/import/cuda_graph/effect_finder.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>

#include <fmt/core.h>

namespace fatkernel {
namespace {

using Area = KnownMemory::Area;

std::vector<std::uintptr_t> words_of(const std::vector<std::byte>& arguments) {
  std::vector<std::uintptr_t> words(arguments.size() / ptx::word_bytes);
  if (!words.empty()) std::memcpy(words.data(), arguments.data(), words.size() * ptx::word_bytes);
  return words;
}

bool is_graphs(const std::optional<Area>& area) {
  return area && area->owner == KnownMemory::Owner::graph;
}

void add_write(Effects& effects, const AddressRange& range, bool reads, bool is_exact,
               const KnownMemory& memory) {
  const std::optional<Area> area = memory.area_at(range.begin);
  effects.uses.push_back({range, reads, true, !memory.is_named(range), false, nullptr, is_exact});
  effects.is_visible = effects.is_visible || !area || area->on_host;
}

Effects::Use use_of(const TaskAccesses& accesses, const Footprint::Use& use) {
  const bool has_gaps = use.spans.size() > 1;
  return {.range = use.hull().from(accesses.pointers[use.pointer]),
          .reads = !use.writes,
          .writes = use.writes,
          .spans =
              has_gaps ? std::shared_ptr<const ByteSpans>(accesses.footprint, &use.spans) : nullptr,
          .is_exact = true};
}

Effects of_transfer(const Task& task, const KnownMemory& memory) {
  Effects effects{.is_complete = true, .has_all_writes = true};
  if (const auto* memset = std::get_if<Memset>(&task.work)) {
    add_write(effects, memset->to, false, memset->is_linear, memory);
    return effects;
  }
  const auto& copy = std::get<Memcpy>(task.work);
  if (!copy.from || !copy.to) return {.why_ordered = "it copies a CUDA array"};
  add_write(effects, *copy.to, false, copy.is_linear, memory);
  effects.uses.push_back({*copy.from, true, false});
  return effects;
}

constexpr const char* may_be_shared =
    "it uses host, managed, peer or mapped memory, which may have a second address or user; name "
    "that in `buffers` if it has none";

/// Whether the range lies in one allocation that only this program reaches, and at one address.
bool is_private(const AddressRange& range, const KnownMemory& memory) {
  const std::optional<Area> area = memory.allocation_at(range.begin);
  return area && area->is_private && area->range.holds(range);
}

/// A single thread needs an atomic only for the sake of work that runs elsewhere.
bool may_signal(const KernelLaunch& launch, const ptx::Reach& reach) {
  return reach.is_observable ||
         (reach.has_atomic && launch.grid.volume() == 1 && launch.block.volume() == 1);
}

/// Whether it only sets one word, for which a stream's wait or another GPU may be watching.
bool may_raise_flag(const Effects& effects) {
  std::size_t written = 0;
  for (const Effects::Use& use : effects.uses) {
    if (use.range.bytes() > sizeof(std::uint64_t)) return false;
    written += use.writes ? 1 : 0;
  }
  return written == 1;
}

constexpr const char* signals =
    "it reads a clock, or may signal to another stream, GPU or the host";

/// Why a launch's reads or writes are not known, if no promise covers them.
std::string why_unproved(const Footprint& footprint, const ptx::Reach& reach, bool writes) {
  if (!(writes ? footprint.writes_elsewhere : footprint.reads_elsewhere)) return may_be_shared;
  if (!reach.beyond.empty()) return reach.beyond;
  return fmt::format("{}; name its memory in `buffers`, or set `kernels_stay_in_allocations`",
                     footprint.is_too_long ? "its addresses would take too long to work out"
                     : writes              ? "it writes at addresses that depend on data"
                                           : "it reads at addresses that depend on data");
}

}  // namespace

Effects EffectFinder::find(const GraphNode& node, const KernelLaunch* launch, Evidence evidence) {
  const Task& task = node.task;
  const bool is_transfer = task.is<Memcpy>() || task.is<Memset>();
  if (node.declaration && (is_transfer || task.is<KernelLaunch>())) {
    return node.is_declared_broadly && launch != nullptr && evidence == Evidence::footprints
               ? narrowed(declarations_[*node.declaration], *launch)
               : of_declared(node, *node.declaration);
  }
  if (node.peculiarity == unvouched) return {.why_ordered = unvouched};
  if (is_transfer && node.peculiarity.empty()) {
    Effects effects = of_transfer(task, memory);
    if (launch != nullptr && evidence == Evidence::footprints)
      effects.accesses = by_footprint(*launch).accesses;
    if (memory.has_promises()) return effects;
    const auto* memset = std::get_if<Memset>(&task.work);
    effects.zeroes = memset != nullptr && memset->pattern == 0 && launch != nullptr;
    for (const Effects::Use& use : effects.uses) {
      if (!is_private(use.range, memory)) effects.why_ordered = may_be_shared;
    }
    effects.is_visible = effects.is_visible || may_raise_flag(effects);
    return effects;
  }
  if (launch != nullptr) {
    return evidence == Evidence::footprints ? by_footprint(*launch)
                                            : by_promises(*launch, follow(*launch));
  }
  return {.has_all_writes = task.is<EventNode>(),
          .why_ordered = task.is<KernelLaunch>()
                             ? "what it touches is not known; add it to the `declarations`"
                             : "what it touches is not known"};
}

bool EffectFinder::may_change_footprint(const KernelLaunch& launch,
                                        std::span<const std::byte> arguments) const {
  const ptx::FootprintFinder& footprints = program_.footprints(launch.kernel);
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (arguments[at] != launch.arguments[at] && footprints.widest_load_of(at) > 0) return true;
  }
  return false;
}

EffectFinder::Pointers EffectFinder::follow(const KernelLaunch& launch) {
  Pointers pointers{words_of(launch.arguments), {}, nullptr};
  std::vector<ptx::Word> words;
  words.reserve(pointers.values.size());
  pointers.areas.reserve(pointers.values.size());
  for (const std::uintptr_t value : pointers.values) {
    if (pointers.areas.emplace_back(value == 0 ? std::nullopt : memory.area_at(value))) {
      words.push_back(ptx::Word::pointer);
    } else if (value >= lowest_address && value <= -lowest_address) {
      words.push_back(ptx::Word::unknown);
    } else {
      words.push_back(value == 0 ? ptx::Word::zero : ptx::Word::number);
    }
  }
  pointers.reach = &reach_of(launch, std::move(words));
  return pointers;
}

const ptx::Reach& EffectFinder::reach_of(const KernelLaunch& launch, std::vector<ptx::Word> words) {
  const ptx::KernelFacts& kernel = program_.facts(launch.kernel);
  const auto [known, is_new] = reaches_.try_emplace({&kernel, std::move(words)});
  if (is_new) known->second = ptx::find_reach(kernel, known->first.second);
  return known->second;
}

std::vector<AddressRange> EffectFinder::harmless_values(const KernelLaunch& launch) {
  const Pointers pointers = follow(launch);
  // Whichever word would matter if it were a pointer.
  const ptx::Reach& worst =
      reach_of(launch, std::vector(pointers.values.size(), ptx::Word::pointer));
  std::vector<AddressRange> ranges;
  for (std::size_t word = 0; word < pointers.values.size(); ++word) {
    const ptx::PointerUse use = worst.use_of(word);
    const std::optional<Area>& area = pointers.areas[word];
    if (worst.beyond.empty() && !use.reads && !use.writes && !worst.escaped.contains(word)) {
      ranges.push_back({0, UINTPTR_MAX});
    } else {  // A pointer to the start may count for a larger buffer, or for the one before.
      ranges.push_back(area ? AddressRange{area->range.begin + 1, area->range.end}
                            : AddressRange());
    }
  }
  return ranges;
}

Effects EffectFinder::by_promises(const KernelLaunch& launch, const Pointers& pointers) const {
  const ptx::Reach& reach = *pointers.reach;
  Effects effects{.is_complete = reach.beyond.empty(),
                  .has_all_writes = reach.beyond.empty(),
                  .why_ordered = reach.beyond};
  if (may_signal(launch, reach) && effects.is_complete) effects.why_ordered = signals;
  const auto add = [&](const Area& area, const ptx::PointerUse& use, bool is_unsaved) {
    effects.uses.push_back({area.range, use.reads, use.writes, is_unsaved, !area.is_promised,
                            nullptr, area.owner == KnownMemory::Owner::variable});
    effects.is_visible = effects.is_visible || (use.writes && area.on_host);
  };
  effects.uses.reserve(reach.uses.size());
  for (const ptx::PointerUse& use : reach.uses) {
    const Area area = pointers.areas[use.word].value_or(Area());
    add(area, use, use.writes && !area.is_named);
    if (!area.is_promised && effects.why_ordered.empty()) {
      effects.why_ordered = "it uses memory that is not among the named buffers";
    }
    // The start of one array may be the end of another, which a reverse iterator walks back into.
    if (!use.steps_back || pointers.values[use.word] != area.range.begin) continue;
    const std::optional<Area> before = memory.area_at(area.range.begin - 1);
    if (before) add(*before, use, false);
  }
  for (const std::size_t word : reach.printed) {
    add(pointers.areas[word].value_or(Area()), {.reads = true}, false);
  }
  return effects;
}

bool EffectFinder::is_proved(const TaskAccesses& accesses, std::span<const Area> areas,
                             bool writes) const {
  const Footprint& footprint = *accesses.footprint;
  if (writes ? footprint.writes_elsewhere : footprint.reads_elsewhere) return false;
  return std::ranges::all_of(footprint.uses, [&](const Footprint::Use& use) {
    if (use.writes != writes) return true;
    const std::uintptr_t pointer = accesses.pointers[use.pointer];
    const Area& area = areas[use.pointer];
    if (area.range.holds(use.hull().from(pointer))) return area.is_private;
    // A promise is trusted over an access that may not take place.
    const bool may_hold =
        area.is_promised && (!use.sure || area.range.holds(use.sure->from(pointer)));
    return !may_hold && is_private(use.hull().from(pointer), memory);
  });
}

std::pair<std::shared_ptr<TaskAccesses>, std::vector<Area>> EffectFinder::find_footprint(
    const KernelLaunch& launch, const Pointers& pointers) {
  ptx::FootprintFinder& footprints = program_.footprints(launch.kernel);
  const auto accesses = std::make_shared<TaskAccesses>();
  std::vector<std::size_t>& offsets = accesses->pointer_offsets;
  std::vector<Area> areas;
  for (std::size_t word = 0; word < pointers.values.size(); ++word) {
    if (!pointers.areas[word] ||
        footprints.widest_load_of(word * ptx::word_bytes) < ptx::word_bytes)
      continue;
    offsets.push_back(word * ptx::word_bytes);
    areas.push_back(*pointers.areas[word]);
    accesses->pointers.push_back(pointers.values[word]);
  }
  accesses->footprint = footprints.of(launch, offsets, budget);
  return {accesses, std::move(areas)};
}

Effects EffectFinder::narrowed(const DeclaredAccesses& declared, const KernelLaunch& launch) {
  const Pointers pointers = follow(launch);
  const std::shared_ptr<TaskAccesses> accesses = find_footprint(launch, pointers).first;
  const Footprint& footprint = *accesses->footprint;
  Effects effects{.is_complete = true, .has_all_writes = true};
  for (const bool writes : {false, true}) {
    // What is written may be read too.
    std::vector<AddressRange> ranges = declared.writes;
    if (!writes) ranges.insert(ranges.end(), declared.reads.begin(), declared.reads.end());
    const bool is_known = !(writes ? footprint.writes_elsewhere : footprint.reads_elsewhere);
    if (!is_known) (writes ? accesses->wide_writes : accesses->wide_reads) = ranges;
    std::vector<Effects::Use> broad, found;
    std::int64_t saved_bytes = 0;
    for (const AddressRange& range : ranges) {
      broad.push_back({range, !writes, writes});
      saved_bytes += static_cast<std::int64_t>(range.bytes());
    }
    for (const Footprint::Use& use : footprint.uses) {
      if (use.writes != writes) continue;
      found.push_back(use_of(*accesses, use));
      for (const ByteSpan span : use.spans) saved_bytes -= span.end - span.begin;
    }
    std::ranges::copy(is_known && saved_bytes >= 0 ? found : broad,
                      std::back_inserter(effects.uses));
  }
  if (!pointers.reach->has_atomic && !pointers.reach->is_observable) effects.accesses = accesses;
  return effects;
}

Effects EffectFinder::by_footprint(const KernelLaunch& launch) {
  const Pointers pointers = follow(launch);
  const ptx::Reach& reach = *pointers.reach;
  const auto [accesses, areas] = find_footprint(launch, pointers);
  const Footprint& footprint = *accesses->footprint;
  const Effects promised = by_promises(launch, pointers);
  const auto is_promised = [&](bool writes) {
    return promised.is_complete &&
           std::ranges::none_of(promised.uses, [&](const Effects::Use& use) {
             return use.may_stray && (writes ? use.writes : use.reads);
           });
  };

  Effects effects{.is_complete = true, .has_all_writes = true};
  bool may_chain = true;
  for (const bool writes : {false, true}) {
    const bool is_exact = is_proved(*accesses, areas, writes);
    const bool is_trusted = !is_exact && is_promised(writes);
    if (!is_exact && !is_trusted) {
      effects.why_ordered = why_unproved(footprint, reach, writes);
      if (writes) may_chain = false;
      if (!writes) accesses->wide_reads.push_back({lowest_address, UINTPTR_MAX});
    }
    const auto is_inside = [&](const Footprint::Use& use) {
      return use.writes != writes ||
             areas[use.pointer].range.holds(use.hull().from(accesses->pointers[use.pointer]));
    };
    // In memory that may be shared the bytes are still known, which tuning needs.
    if (is_exact ||
        (!is_trusted && !(writes ? footprint.writes_elsewhere : footprint.reads_elsewhere) &&
         std::ranges::all_of(footprint.uses, is_inside))) {
      for (const Footprint::Use& use : footprint.uses) {
        if (use.writes != writes) continue;
        Effects::Use& added = effects.uses.emplace_back(use_of(*accesses, use));
        added.is_unsaved = writes && !memory.is_named(added.range);
      }
      continue;
    }
    effects.is_complete = effects.is_complete && promised.is_complete;
    if (writes) effects.has_all_writes = promised.is_complete;
    if (writes) effects.is_visible = promised.is_visible;
    for (const Effects::Use& use : promised.uses) {
      if (!(writes ? use.writes : use.reads)) continue;
      effects.uses.push_back({use.range, !writes, writes, writes && use.is_unsaved, use.may_stray,
                              nullptr, use.is_exact});
      (writes ? accesses->wide_writes : accesses->wide_reads).push_back(use.range);
    }
  }
  if (may_signal(launch, reach)) {
    effects.why_ordered = signals;
    may_chain = false;
  } else if (reach.has_atomic && !is_promised(true)) {
    effects.accumulates = reach.only_accumulates;
    if (!effects.accumulates && effects.why_ordered.empty())
      effects.why_ordered =
          "other work may be watching its atomics; name their memory in `buffers` if none is";
    may_chain = false;
  }
  if (!memory.has_promises() && effects.uses.size() == 1 && may_raise_flag(effects))
    effects.is_visible = true;
  if (may_chain && !effects.is_visible) effects.accesses = accesses;
  return effects;
}

Effects EffectFinder::of_declared(const GraphNode& node, std::size_t declaration) const {
  // An address that is no memory's keeps the nodes of one declaration in order.
  Effects effects{.uses = {{{declaration + 1, declaration + 2}, false, true}},
                  .is_complete = true,
                  .has_all_writes = true};
  const DeclaredAccesses& declared = declarations_[declaration];
  for (const AddressRange& range : declared.reads) effects.uses.push_back({range, true});
  for (const AddressRange& range : declared.writes) add_write(effects, range, true, true, memory);
  for (const AddressRange& range : declared.workspace) effects.uses.push_back({range, true, true});
  // A library's own allocations are in no declaration.
  for (const AddressRange& range : allocations_given_to(node))
    effects.uses.push_back({range, true, true});
  return effects;
}

std::vector<AddressRange> EffectFinder::allocations_given_to(const GraphNode& node) const {
  std::vector<std::uintptr_t> addresses;
  if (const KernelLaunch* launch = node.task.launch()) {
    if (node.may_use_allocations) addresses = words_of(launch->arguments);
  } else if (node.task.is<Memcpy>() || node.task.is<Memset>()) {
    for (const Effects::Use& use : of_transfer(node.task, memory).uses)
      addresses.push_back(use.range.begin);
  }
  std::vector<AddressRange> ranges;
  for (const std::uintptr_t address : addresses) {
    const std::optional<Area> area = memory.area_at(address);
    if (area && is_graphs(area)) ranges.push_back(area->range);
  }
  return ranges;
}

std::optional<std::size_t> EffectFinder::find_unseen_use(std::span<const GraphNode> nodes) const {
  std::vector<std::vector<AddressRange>> given(declarations_.size());
  for (const GraphNode& node : nodes) {
    if (!node.declaration || !node.task.is<KernelLaunch>()) continue;
    std::ranges::copy(allocations_given_to(node), std::back_inserter(given[*node.declaration]));
  }
  for (std::size_t id = 0; id < declarations_.size(); ++id) {
    const auto is_unseen = [&](const AddressRange& range) {
      return is_graphs(memory.area_at(range.begin)) &&
             std::ranges::none_of(given[id],
                                  [&](const AddressRange& one) { return one.overlaps(range); });
    };
    for (const auto* ranges :
         {&declarations_[id].reads, &declarations_[id].writes, &declarations_[id].workspace}) {
      if (std::ranges::any_of(*ranges, is_unseen)) return id;
    }
  }
  return std::nullopt;
}

std::string EffectFinder::obstacle_to_moving(const GraphNode& node, const KernelLaunch* launch) {
  if (!node.task.is<KernelLaunch>() || node.declaration) return "";
  if (launch == nullptr) {
    return "may use it in ways that cannot be seen (add it to the `declarations`, or allocate "
           "before "
           "the capture; for cuBLAS, call cublasSetWorkspace after cublasSetStream)";
  }
  const Pointers pointers = follow(*launch);
  if (!pointers.reach->beyond.empty()) return "may use it unseen: " + pointers.reach->beyond;
  const auto is_stored = [&](std::size_t word) {
    return is_graphs(pointers.areas[word]) && !pointers.reach->printed.contains(word);
  };
  return std::ranges::any_of(pointers.reach->escaped, is_stored) ? "stores its address" : "";
}

}  // namespace fatkernel
