// Deals dependent tasks to thread-block clusters. Tasks that edges connect all go to one cluster,
// whose hardware barrier then keeps their order. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <fatkernel/detail/lookup.hpp>

#include "harness/model/dependencies.hpp"

namespace fatkernel {

/// What one block of a cluster does in one round.
struct alignas(detail::alignment) Turn {
  detail::Assignment work;
  bool idle;       ///< There is no work, and `work` means nothing.
  bool new_level;  ///< The whole cluster must end its earlier turns first.
  bool last;
  std::uint32_t next;  ///< The index of this block's next turn, or of this one if it is the last.
};

struct ClusterView {
  detail::TableView table;
  const Turn* turns;  ///< Block b starts with turn b.
};

struct ClusterSchedule {
  std::size_t clusters = 0;
  std::vector<Turn> turns;
};

/// `ranges` are the tasks of a dispatch table, and `order` has the edges among them.
ClusterSchedule schedule_clusters(std::span<const detail::BlockRange> ranges,
                                  const Dependencies& order, std::size_t cluster_blocks);

}  // namespace fatkernel
