#include "harness/import/cuda_graph/effects.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>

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

void add_write(Effects& effects, const AddressRange& range, bool reads, const KnownMemory& memory) {
  const std::optional<Area> area = memory.area_at(range.begin);
  effects.uses.push_back({range, reads, true, !memory.is_named(range)});
  effects.is_visible = effects.is_visible || !area || area->on_host;
}

Effects of_transfer(const Task& task, const KnownMemory& memory) {
  Effects effects{.is_complete = true};
  if (const auto* memset = std::get_if<Memset>(&task.work)) {
    add_write(effects, memset->to, false, memory);
    return effects;
  }
  const auto& copy = std::get<Memcpy>(task.work);
  if (!copy.from || !copy.to) return {.why_ordered = "it copies a CUDA array"};
  add_write(effects, *copy.to, false, memory);
  effects.uses.push_back({*copy.from, true, false});
  return effects;
}

}  // namespace

bool must_keep_order(const Effects& earlier, const Effects& later) {
  if (!earlier.why_ordered.empty() || !later.why_ordered.empty() || later.is_visible) return true;
  return std::ranges::any_of(earlier.uses, [&](const Effects::Use& one) {
    return std::ranges::any_of(later.uses, [&](const Effects::Use& other) {
      return (one.writes || other.writes) && one.range.overlaps(other.range);
    });
  });
}

Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects) {
  const auto accesses_of = [&](TaskId id) {
    Accesses accesses{{}, !effects[id].why_ordered.empty(), effects[id].is_visible};
    for (const Effects::Use& use : effects[id].uses) {
      accesses.touches.push_back({{0, use.range.begin, use.range.bytes()}, use.writes});
    }
    return accesses;
  };
  constexpr std::size_t most_overlaps = 16'000'000;
  return find_edges({given.size(), 1, accesses_of, &given, most_overlaps});
}

Effects EffectFinder::find(const GraphNode& node, const KernelLaunch* launch) {
  const Task& task = node.task;
  const bool is_transfer = task.is<Memcpy>() || task.is<Memset>();
  if (!memory.has_promises()) {
    // Zeroing commutes, even where two addresses map to the same memory.
    const auto* memset = std::get_if<Memset>(&task.work);
    if (memset != nullptr && memset->pattern == 0 && launch != nullptr) return {};
    return {.why_ordered = "no promise"};
  }
  if (node.declaration && (is_transfer || task.is<KernelLaunch>())) {
    return of_declared(node, *node.declaration);
  }
  if (is_transfer && node.peculiarity.empty()) return of_transfer(task, memory);
  if (launch != nullptr) return of_launch(*launch);
  return {.why_ordered = task.is<KernelLaunch>()
                             ? "what it touches is not known; add it to the `declarations`"
                             : "what it touches is not known"};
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

Effects EffectFinder::of_launch(const KernelLaunch& launch) {
  const Pointers pointers = follow(launch);
  const ptx::Reach& reach = *pointers.reach;
  Effects effects{.is_complete = reach.beyond.empty(), .why_ordered = reach.beyond};
  // A single thread needs an atomic only for the sake of work that runs elsewhere.
  const bool is_single = launch.grid.volume() == 1 && launch.block.volume() == 1;
  if ((reach.is_observable || (is_single && reach.has_atomic)) && effects.is_complete) {
    effects.why_ordered = "it reads a clock, or may signal to another stream, GPU or the host";
  }
  const auto add = [&](const Area& area, const ptx::PointerUse& use, bool is_unsaved) {
    effects.uses.push_back({area.range, use.reads, use.writes, is_unsaved});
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

Effects EffectFinder::of_declared(const GraphNode& node, std::size_t declaration) const {
  // An address that is no memory's keeps the nodes of one declaration in order.
  Effects effects{.uses = {{{declaration + 1, declaration + 2}, false, true}}, .is_complete = true};
  const DeclaredAccesses& declared = declarations_[declaration];
  for (const AddressRange& range : declared.reads) effects.uses.push_back({range, true});
  for (const AddressRange& range : declared.writes) add_write(effects, range, true, memory);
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
