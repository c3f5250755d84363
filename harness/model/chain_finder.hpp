// A block chain is a set of blocks, of several tasks, that shares no written byte with the others.
// One SM can run it from the first level to the last, with nothing but barriers in between.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "harness/model/footprint.hpp"

namespace fatkernel {

/// A task as the finder sees it.
struct ChainTask {
  const TaskAccesses* accesses = nullptr;
  Extent grid{};
  std::size_t threads = 0;  ///< Of a block.
  std::size_t level = 0;    ///< How many of the finder's tasks it follows in a row.
  /// It has a wait that its accesses do not explain, so it follows all the blocks so far.
  bool follows_all = false;
  /// As in Step. Each piece counts as a block: first the first of each, and so on.
  std::size_t piece_threads = 0;

  [[nodiscard]] std::size_t pieces() const { return pieces_in(threads, piece_threads); }
};

/// Takes tasks one by one, and numbers their blocks in that order.
class ChainFinder {
 public:
  /// `written` must cover all that the tasks will write, ascending and apart, and outlive it.
  explicit ChainFinder(std::span<const AddressRange> written) : written_(written) {}

  /// Adds the task, unless that gives a chain more than `most_threads` in this task or in its
  /// average level.
  bool add(const ChainTask& task, std::size_t most_threads = SIZE_MAX);

  /// For each block its chain. They are numbered in the order of their first blocks.
  [[nodiscard]] std::vector<std::uint32_t> chains() const;
  /// A measure of its work so far.
  [[nodiscard]] std::size_t steps_taken() const { return steps_taken_; }

 private:
  using Block = std::uint32_t;
  static constexpr Block none = ~Block{0};

  struct Node {
    Block parent;
    std::uint32_t levels;  // This and the next are of the chain, if the block stands for one.
    std::size_t threads;
  };
  /// Once a piece of memory is written, all its users are in one chain.
  struct Piece {
    Block writer = none;
    std::uint32_t last_reader = none;  // An index into `readers_`.
  };
  struct Reader {
    Block block;
    std::uint32_t before;
  };
  using Pieces = std::map<std::uintptr_t, Piece>;  // By their starts.

  [[nodiscard]] Block root_of(Block block) const;
  [[nodiscard]] bool is_written(const AddressRange& range) const;
  void unite(Block one, Block other);
  void touch(Block block, const AddressRange& range, bool writes);
  void add_patterns(const ChainTask& task, const Footprint& footprint, Block first,
                    std::size_t most_chain_threads);
  void add_accesses(const ChainTask& task, Block first, std::size_t most_chain_threads);

  std::span<const AddressRange> written_;
  std::vector<Node> nodes_;
  Pieces pieces_{{0, {}}, {UINTPTR_MAX, {}}};
  std::vector<Reader> readers_;
  std::size_t levels_ = 0;
  std::size_t steps_taken_ = 0;

  // Of the task that is being added.
  std::size_t heaviest_ = 0;
  std::vector<std::pair<Block, Node>> old_nodes_;
  std::vector<std::pair<AddressRange, Piece>> old_ranges_;
};

/// For a ChainFinder of these tasks.
std::vector<AddressRange> written_by(std::span<const ChainTask> tasks);
/// For each block of the tasks, its chain.
std::vector<std::uint32_t> find_chains(std::span<const ChainTask> tasks);

/// Whether the chains of `before` also hold for `now`, the same tasks with other arguments.
/// `chains` are those of `before`.
bool chains_hold(std::span<const ChainTask> before, std::span<const std::uint32_t> chains,
                 std::span<const ChainTask> now);

}  // namespace fatkernel
