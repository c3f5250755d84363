#include "harness/import/cuda_graph/effects.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/ptx/reach.hpp"

namespace fatkernel {
namespace {

ElementType element_type_of(NamedBuffer::Type type) {
  switch (type) {
    case NamedBuffer::Type::f16:
      return ElementType::f16;
    case NamedBuffer::Type::bf16:
      return ElementType::bf16;
    case NamedBuffer::Type::f32:
      return ElementType::f32;
    case NamedBuffer::Type::f64:
      return ElementType::f64;
    default:
      return ElementType::u8;
  }
}

using Area = KnownMemory::Area;
using Reaches = std::map<std::pair<const ptx::KernelFacts*, std::vector<ptx::Word>>, ptx::Reach>;

/// Nothing that a GPU can reach lies below this.
constexpr std::uintptr_t lowest_address = std::uintptr_t{1} << 32;

std::vector<std::uintptr_t> words_of(const std::vector<std::byte>& arguments) {
  std::vector<std::uintptr_t> words(arguments.size() / ptx::word_bytes);
  if (!words.empty()) std::memcpy(words.data(), arguments.data(), words.size() * ptx::word_bytes);
  return words;
}

Effects memset_effects(const Memset& memset, const KnownMemory& memory) {
  const std::optional<Area> area = memory.area_at(memset.to.begin);
  return {.uses = {{memset.to, false, true, !memory.is_named(memset.to)}},
          .is_complete = true,
          .is_visible = !area || area->on_host};
}

Effects copy_effects(const Memcpy& memcpy, const KnownMemory& memory) {
  if (!memcpy.from || !memcpy.to) return {.why_ordered = "it copies a CUDA array"};
  Effects effects = memset_effects({*memcpy.to}, memory);
  effects.uses.push_back({*memcpy.from, true, false});
  return effects;
}

Effects launch_effects(const KernelLaunch& launch, const ptx::KernelFacts& kernel,
                       const KnownMemory& memory, Reaches& reaches) {
  const std::vector<std::uintptr_t> values = words_of(launch.arguments);
  std::vector<std::optional<Area>> areas;
  std::vector<ptx::Word> words;
  for (const std::uintptr_t value : values) {
    if (areas.emplace_back(value == 0 ? std::nullopt : memory.area_at(value))) {
      words.push_back(ptx::Word::pointer);
    } else if (value >= lowest_address && value <= -lowest_address) {
      words.push_back(ptx::Word::unknown);
    } else {
      words.push_back(value == 0 ? ptx::Word::zero : ptx::Word::number);
    }
  }
  const auto [known, is_new] = reaches.try_emplace({&kernel, words});
  if (is_new) known->second = ptx::find_reach(kernel, words);
  const ptx::Reach& reach = known->second;

  Effects effects{.is_complete = reach.beyond.empty(), .why_ordered = reach.beyond};
  // A single thread needs an atomic only for the sake of work that runs elsewhere.
  const bool is_single = launch.grid.volume() == 1 && launch.block.volume() == 1;
  const bool is_observable = reach.is_observable || (is_single && ptx::has_global_atomic(kernel));
  if (is_observable && effects.is_complete) {
    effects.why_ordered = "it reads a clock, or may signal to another stream, GPU or the host";
  }
  const auto add = [&](const Area& area, const ptx::PointerUse& use, bool is_unsaved) {
    effects.uses.push_back({area.range, use.reads, use.writes, is_unsaved});
    effects.is_visible = effects.is_visible || (use.writes && area.on_host);
  };
  for (const ptx::PointerUse& use : reach.uses) {
    const Area area = areas[use.word].value_or(Area());
    add(area, use, use.writes && !area.is_named);
    if (!area.is_promised && effects.why_ordered.empty()) {
      effects.why_ordered = "it uses memory that is not among the named buffers";
    }
    // The start of one array may be the end of another, which a reverse iterator walks back into.
    if (!use.steps_back || values[use.word] != area.range.begin) continue;
    const std::optional<Area> before = memory.area_at(area.range.begin - 1);
    if (before) add(*before, use, false);
  }
  return effects;
}

}  // namespace

KnownMemory::KnownMemory(const GraphOptions& options, FindAllocation find_allocation)
    : find_allocation_(std::move(find_allocation)), vouched_(options.kernels_stay_in_allocations) {
  for (const NamedBuffer& named : options.buffers) {
    const BufferId id = buffers_.size();
    buffers_.push_back(borrow(named, id));
    if (named.bytes == 0) continue;
    if (const std::vector<BufferId> others = buffers_in(range_of(id)); !others.empty()) {
      throw InputError(fmt::format("{} overlaps {}; name memory once, and give sizes in bytes",
                                   buffers_[id].name, buffers_[others.front()].name));
    }
    by_end_[range_of(id).end] = id;
  }
}

Buffer KnownMemory::borrow(const NamedBuffer& named, std::size_t place) const {
  const std::string name = named.name.empty() ? fmt::format("buffers[{}]", place) : named.name;
  const auto require = [&](bool holds, const std::string& fault) {
    if (!holds) throw InputError(fmt::format("{}: {}", name, fault));
  };
  const ElementType type = element_type_of(named.type);
  const auto address = reinterpret_cast<std::uintptr_t>(named.data);
  require(named.data != nullptr || named.bytes == 0, "its address is null");
  require(address + named.bytes >= address, "its size cannot be right");
  require(address % size_of(type) == 0 && named.bytes % size_of(type) == 0,
          fmt::format("its address and size must be multiples of {} bytes, for {}", size_of(type),
                      name_of(type)));
  require(std::isfinite(named.rtol + named.atol) && named.rtol >= 0 && named.atol >= 0,
          "its tolerances must be finite and not negative");
  require(is_float(type) || named.rtol + named.atol == 0,
          "it has a tolerance, so it needs a floating-point type");
  Space space = named.bytes == 0 ? Space::device : Space::pageable;
  if (const std::optional<Allocation> allocation = find_allocation_(address)) {
    const std::size_t room = allocation->range.end - address;
    require(named.bytes <= room,
            fmt::format("it has {} bytes, but its allocation ends after {}", named.bytes, room));
    space = allocation->is_pinned ? Space::mapped : Space::device;
  }
  return {.name = name,
          .size = named.bytes / size_of(type),
          .tolerance = {named.rtol, named.atol},
          .space = space,
          .type = type,
          .borrowed = const_cast<void*>(named.data)};
}

AddressRange KnownMemory::range_of(BufferId id) const {
  const auto begin = reinterpret_cast<std::uintptr_t>(buffers_[id].borrowed);
  return {begin, begin + buffers_[id].bytes()};
}

std::vector<BufferId> KnownMemory::buffers_in(const AddressRange& range) const {
  std::vector<BufferId> found;
  for (auto next = by_end_.upper_bound(range.begin);
       next != by_end_.end() && range_of(next->second).overlaps(range); ++next) {
    found.push_back(next->second);
  }
  return found;
}

bool KnownMemory::is_named(const AddressRange& range) const {
  std::uintptr_t covered = range.begin;
  for (const BufferId id : buffers_in(range)) {
    if (range_of(id).begin <= covered) covered = range_of(id).end;
  }
  return covered >= range.end;
}

std::optional<KnownMemory::Area> KnownMemory::area_at(std::uintptr_t address) const {
  if (const std::vector<BufferId> named = buffers_in({address, address + 1}); !named.empty()) {
    return Area{range_of(named[0]), true, buffers_[named[0]].space != Space::device, true};
  }
  const std::optional<Allocation> allocation = find_allocation_(address);
  if (!allocation) return std::nullopt;
  return Area{allocation->range, vouched_, allocation->is_pinned};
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

std::vector<Effects> find_effects(const GraphSnapshot& graph, const Mix& mix,
                                  const PtxProgram& program, const KnownMemory& memory) {
  Reaches reaches;
  std::vector<Effects> effects;
  for (TaskId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    const auto* copy = std::get_if<Memcpy>(&node.task.work);
    const auto* memset = std::get_if<Memset>(&node.task.work);
    if (const KernelLaunch* launch = mix.tasks[id].rewritable()) {
      effects.push_back(launch_effects(*launch, program.facts(launch->kernel), memory, reaches));
    } else if (node.peculiarity.empty() && (copy != nullptr || memset != nullptr)) {
      effects.push_back(copy != nullptr ? copy_effects(*copy, memory)
                                        : memset_effects(*memset, memory));
    } else {
      effects.push_back({.why_ordered = "what it touches is not known"});
    }
  }
  return effects;
}

}  // namespace fatkernel
