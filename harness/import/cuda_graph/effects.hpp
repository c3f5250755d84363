// What each node of a graph reads and writes, and the edges that follow from that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/model/edges.hpp"
#include "harness/model/footprint.hpp"

namespace fatkernel {

struct Effects {
  struct Use {
    AddressRange range{};
    bool reads = false;
    bool writes = false;
    bool is_unsaved = false;  ///< It is seen to write here, and no named buffer has all of that.
    bool may_stray = false;   ///< Nothing shows or promises that it stays within the range.
    /// If set, the only parts of the range that it uses. They count from any place.
    std::shared_ptr<const ByteSpans> spans{};
    /// It has only bytes that are this node's to write, so tuning may restore them unasked.
    bool is_exact = false;

    friend bool operator==(const Use&, const Use&) = default;
  };

  std::vector<Use> uses{};
  bool is_complete = false;     ///< Whether it touches nothing else.
  bool has_all_writes = false;  ///< Whether it writes nothing else.
  /// Why it keeps its order with every other node, as a phrase. Empty if its uses decide that.
  std::string why_ordered{};
  /// It writes host memory or a flag, which may be taken as a sign that all before it has ended.
  bool is_visible = false;
  /// All that it writes are atomic sums of its data. Those could be watched too, so it waits for
  /// every earlier node but its like.
  bool accumulates = false;
  /// It is a memset to zero. Those commute, even where two addresses map to the same memory.
  bool zeroes = false;
  /// Null unless the node may be in a block chain.
  std::shared_ptr<const TaskAccesses> accesses{};
};

/// Whether two nodes that were given in this order must keep it.
bool must_keep_order(const Effects& earlier, const Effects& later);

/// Finding edges takes up to a few seconds and 512 MiB here.
inline constexpr std::size_t max_reordered_nodes = 32768;

/// The fewest edges that keep conflicting nodes in the given order. If their ranges overlap too
/// often to work that out, the result ends early.
Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects);

}  // namespace fatkernel
