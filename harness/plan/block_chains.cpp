#include "harness/plan/block_chains.hpp"

#include <numeric>
#include <utility>

#include "harness/plan/staging.hpp"

namespace fatkernel {
namespace {

using Item = BlockChains::Item;

/// Each level starts a round of its own.
std::vector<Item> rounds_of(std::vector<ChainedTasks::Block>& blocks, std::size_t width) {
  std::ranges::stable_sort(blocks, {}, &ChainedTasks::Block::level);
  std::vector<Item> items;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    items.push_back({blocks[i].task, blocks[i].number, 0, blocks[i].piece});
    if (i + 1 < blocks.size() && blocks[i + 1].level == blocks[i].level) continue;
    while (items.size() % width != 0) items.emplace_back();
  }
  return items;
}

/// Adds a block with these items to the run, if it goes on in the run's strides.
bool extend(BlockChains::Run& run, std::span<const Item> items) {
  if (items.size() != run.items.size()) return false;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Item& first = run.items[i];
    const std::uint32_t distance = items[i].block - first.block;
    const bool fits =
        run.blocks == 1 ? distance <= UINT8_MAX : distance == run.blocks * first.stride;
    if (items[i].task != first.task || items[i].piece != first.piece ||
        items[i].is_idle() != first.is_idle() || !fits)
      return false;
  }
  for (std::size_t i = 0; run.blocks == 1 && i < items.size(); ++i)
    run.items[i].stride = items[i].block - run.items[i].block;
  ++run.blocks;
  return true;
}

}  // namespace

std::shared_ptr<const TaskAccesses> accesses_for_chains(const Mix& mix, TaskId task,
                                                        const FusionCosts& costs) {
  const Task& own = mix.tasks[task];
  if (own.rewritable() == nullptr || own.may_touch_anything) return nullptr;
  if (own.accesses || mix.states_every_edge) return own.accesses;
  std::shared_ptr<const Footprint> footprint = costs.footprint_of(*own.launch());
  if (!footprint) return nullptr;
  return std::make_shared<TaskAccesses>(place_in_buffers(mix, own, std::move(footprint)));
}

std::vector<bool> find_stated_waits(const Mix& mix) {
  std::vector<bool> waits(mix.tasks.size());
  for (TaskId id = 0; id < waits.size() && !mix.states_every_edge; ++id)
    waits[id] = !mix.tasks[id].after.empty();
  // A task's `after` leaves out the waits that other edges imply, but a chain keeps only a part of
  // those edges.
  for (const TaskSeries& series : mix.series) {
    for (const TaskId id : series.tasks) waits[id] = waits[id] || !series.after.empty();
  }
  return waits;
}

ChainedTasks::ChainedTasks(const Mix& mix, const Dependencies& dependencies,
                           std::span<const TaskId> ids, const FusionCosts& costs,
                           std::size_t threads_of_piece) {
  const Stages levels = earliest_levels(dependencies_among(ids, dependencies));
  const std::vector<bool> has_stated_waits = find_stated_waits(mix);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const KernelLaunch& launch = *mix.tasks[ids[i]].launch();
    tasks.push_back({accesses.emplace_back(accesses_for_chains(mix, ids[i], costs)).get(),
                     launch.grid, launch.block.volume(), levels[i],
                     levels[i] > 0 && has_stated_waits[ids[i]], threads_of_piece});
  }
  chain_of = find_chains(tasks);
  chains.resize(std::ranges::max(chain_of) + 1);
  auto chain = chain_of.begin();
  for (std::uint32_t task = 0; task < tasks.size(); ++task) {
    for (std::size_t piece = 0; piece < tasks[task].pieces(); ++piece) {
      for (std::uint32_t block = 0; block < tasks[task].grid.volume(); ++block)
        chains[*chain++].push_back({static_cast<std::uint32_t>(levels[task]), task, block,
                                    static_cast<std::uint8_t>(piece)});
    }
  }
  for (std::vector<Block>& blocks : chains) {
    std::ranges::stable_sort(blocks, {}, &Block::level);
    std::size_t& width = widths.emplace_back();
    for (std::size_t i = 0, first = 0; i < blocks.size(); ++i) {
      if (blocks[i].level != blocks[first].level) first = i;
      width = std::max(width, i - first + 1);
    }
  }
}

BlockChains ChainedTasks::schedule(std::size_t width, std::size_t turns) const {
  std::vector<std::size_t> longest_first(chains.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater(),
                           [&](std::size_t chain) { return chains[chain].size(); });
  BlockChains result{width, tasks.front().piece_threads};
  std::vector<Block> blocks;
  for (auto next = longest_first.begin(); next != longest_first.end(); blocks.clear()) {
    std::size_t used = 0;
    do {
      blocks.insert(blocks.end(), chains[*next].begin(), chains[*next].end());
      used += widths[*next];
      ++next;
    } while (next != longest_first.end() && used + widths[*next] <= width * turns);
    std::vector<Item> items = rounds_of(blocks, width);
    if (result.runs.empty() || !extend(result.runs.back(), items))
      result.runs.push_back({1, std::move(items)});
  }
  return result;
}

}  // namespace fatkernel
