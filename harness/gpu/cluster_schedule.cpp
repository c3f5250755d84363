#include "harness/gpu/cluster_schedule.hpp"

#include <algorithm>

namespace fatkernel {

ClusterSchedule schedule_clusters(std::span<const detail::BlockRange> ranges,
                                  const Dependencies& order, std::size_t cluster_blocks) {
  const std::vector<std::size_t> cluster_of = components(order);
  const std::size_t clusters = std::ranges::max(cluster_of) + 1;
  // Each cluster's turns, round after round. A level is padded to whole rounds.
  std::vector<std::vector<Turn>> rounds(clusters);
  const auto pad = [&](std::vector<Turn>& turns) {
    while (turns.size() % cluster_blocks != 0) {
      turns.push_back({{}, true, turns.back().new_level, false, 0});
    }
  };
  std::vector<std::size_t> level_start(clusters);
  for (const std::vector<TaskId>& level : levels(order)) {
    for (const TaskId task : level) {
      pad(rounds[cluster_of[task]]);
      level_start[cluster_of[task]] = rounds[cluster_of[task]].size();
    }
    for (const TaskId task : level) {
      std::vector<Turn>& turns = rounds[cluster_of[task]];
      const std::size_t start = level_start[cluster_of[task]];
      for (std::uint32_t block = ranges[task].begin; block < ranges[task].end; ++block) {
        const bool new_level = start > 0 && turns.size() < start + cluster_blocks;
        turns.push_back({ranges[task].assign(block), false, new_level, false, 0});
      }
    }
  }

  // A block's later turns stand side by side, so that most come from a line that is in L1.
  ClusterSchedule schedule{clusters, std::vector<Turn>(clusters * cluster_blocks)};
  for (std::size_t block = 0; block < clusters * cluster_blocks; ++block) {
    std::vector<Turn>& turns = rounds[block / cluster_blocks];
    pad(turns);
    std::size_t index = block;
    for (std::size_t i = block % cluster_blocks; i < turns.size(); i += cluster_blocks) {
      Turn turn = turns[i];
      turn.last = i + cluster_blocks >= turns.size();
      turn.next = static_cast<std::uint32_t>(turn.last ? index : schedule.turns.size());
      schedule.turns[index] = turn;
      index = turn.next;
      if (!turn.last) schedule.turns.emplace_back();
    }
  }
  return schedule;
}

}  // namespace fatkernel
