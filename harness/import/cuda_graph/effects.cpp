#include "harness/import/cuda_graph/effects.hpp"

#include <cstring>
#include <optional>

namespace fatkernel {
namespace {

using Area = KnownMemory::Area;

/// Nothing that a GPU can reach lies below this.
constexpr std::uintptr_t lowest_address = std::uintptr_t{1} << 32;

std::vector<std::uintptr_t> words_of(const std::vector<std::byte>& arguments) {
  std::vector<std::uintptr_t> words(arguments.size() / ptx::word_bytes);
  if (!words.empty()) std::memcpy(words.data(), arguments.data(), words.size() * ptx::word_bytes);
  return words;
}

}  // namespace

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

Effects EffectFinder::of_memset(const Memset& memset) const {
  const std::optional<Area> area = memory_.area_at(memset.to.begin);
  return {.uses = {{memset.to, false, true, !memory_.is_named(memset.to)}},
          .is_complete = true,
          .is_visible = !area || area->on_host};
}

Effects EffectFinder::of_memcpy(const Memcpy& memcpy) const {
  if (!memcpy.from || !memcpy.to) return {.why_ordered = "it copies a CUDA array"};
  Effects effects = of_memset({*memcpy.to});
  effects.uses.push_back({*memcpy.from, true, false});
  return effects;
}

Effects EffectFinder::of_launch(const KernelLaunch& launch, const ptx::KernelFacts& kernel) {
  const std::vector<std::uintptr_t> values = words_of(launch.arguments);
  std::vector<std::optional<Area>> areas;
  std::vector<ptx::Word> words;
  for (const std::uintptr_t value : values) {
    if (areas.emplace_back(value == 0 ? std::nullopt : memory_.area_at(value))) {
      words.push_back(ptx::Word::pointer);
    } else if (value >= lowest_address && value <= -lowest_address) {
      words.push_back(ptx::Word::unknown);
    } else {
      words.push_back(value == 0 ? ptx::Word::zero : ptx::Word::number);
    }
  }
  const auto [known, is_new] = reaches_.try_emplace({&kernel, words});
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
    const std::optional<Area> before = memory_.area_at(area.range.begin - 1);
    if (before) add(*before, use, false);
  }
  return effects;
}

}  // namespace fatkernel
