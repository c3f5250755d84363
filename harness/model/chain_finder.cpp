#include "harness/model/chain_finder.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <unordered_map>
#include <utility>

namespace fatkernel {
namespace {

/// A block with more is taken to touch some gaps too.
constexpr std::size_t most_block_spans = 64;

/// Whether all that overlaps now has moved by one distance, and so overlapped in the same way.
bool has_moved_rigidly(std::span<const ChainTask> before, std::span<const ChainTask> now) {
  struct Move {
    AddressRange to;
    std::uintptr_t distance;
  };
  std::vector<Move> moves;
  for (std::size_t i = 0; i < now.size(); ++i) {
    const TaskAccesses& old = *before[i].accesses;
    const TaskAccesses& own = *now[i].accesses;
    if (own.footprint != old.footprint || !own.wide_reads.empty() || !own.wide_writes.empty())
      return false;
    for (std::size_t p = 0; now[i].pieces() > 1 && p < own.pointers.size(); ++p) {
      if ((own.pointers[p] - old.pointers[p]) % known_alignment != 0) return false;
    }
    for (const Footprint::Use& use : own.footprint->uses) {
      const std::uintptr_t pointer = own.pointers[use.pointer];
      moves.push_back({use.hull().from(pointer), pointer - old.pointers[use.pointer]});
    }
  }
  std::ranges::sort(moves, {}, [](const Move& move) { return move.to.begin; });
  std::uintptr_t end = 0;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    if (moves[i].to.begin < end && moves[i].distance != moves[i - 1].distance) return false;
    end = std::max(end, moves[i].to.end);
  }
  return true;
}

}  // namespace

ChainFinder::Block ChainFinder::root_of(Block block) const {
  while (nodes_[block].parent != block) block = nodes_[block].parent;
  return block;
}

bool ChainFinder::is_written(const AddressRange& range) const {
  const auto next = std::ranges::upper_bound(written_, range.begin, {}, &AddressRange::end);
  return next != written_.end() && next->overlaps(range);
}

void ChainFinder::unite(Block one, Block other) {
  one = root_of(one);
  other = root_of(other);
  if (one == other) return;
  if (nodes_[one].threads < nodes_[other].threads) std::swap(one, other);
  for (const Block root : {one, other}) old_nodes_.emplace_back(root, nodes_[root]);
  nodes_[other].parent = one;
  nodes_[one].threads += nodes_[other].threads;
  nodes_[one].levels = std::max(nodes_[one].levels, nodes_[other].levels);
  heaviest_ = std::max(heaviest_, nodes_[one].threads);
}

void ChainFinder::touch(Block block, const AddressRange& range, bool writes) {
  auto piece = std::prev(pieces_.upper_bound(range.begin));
  if (piece->first != range.begin)
    piece = pieces_.emplace_hint(std::next(piece), range.begin, piece->second);
  for (; piece->first < range.end; ++piece, ++steps_taken_) {
    Piece& own = piece->second;
    if (const auto next = std::next(piece); next->first > range.end)
      pieces_.emplace_hint(next, range.end, own);
    if (own.writer != none) {
      unite(block, own.writer);
      continue;
    }
    old_ranges_.emplace_back(AddressRange{piece->first, std::next(piece)->first}, own);
    if (!writes) {
      readers_.push_back({block, own.last_reader});
      own.last_reader = readers_.size() - 1;
      continue;
    }
    for (std::uint32_t at = own.last_reader; at != none; at = readers_[at].before, ++steps_taken_)
      unite(block, readers_[at].block);
    own.writer = block;
  }
}

void ChainFinder::add_patterns(const ChainTask& task, const Footprint& footprint, Block first,
                               std::size_t most_chain_threads) {
  for (const Footprint::Use& use : footprint.uses) {
    const std::uintptr_t pointer = task.accesses->pointers[use.pointer];
    if (!is_written(use.hull().from(pointer))) continue;
    for (const Footprint::Pattern& pattern : footprint.patterns) {
      if (pattern.pointer != use.pointer || pattern.writes != use.writes) continue;
      const ByteSpans spans = with_fewer_spans(pattern.spans, most_block_spans);
      for_each_block(pattern, task.grid, [&](std::size_t block, std::int64_t shift) {
        if (heaviest_ > most_chain_threads) return;
        for (const ByteSpan span : spans)
          touch(first + block, span.from(pointer + shift), use.writes);
      });
    }
  }
}

/// It stops early once a chain has more than `most_chain_threads`.
void ChainFinder::add_accesses(const ChainTask& task, Block first, std::size_t most_chain_threads) {
  const TaskAccesses& accesses = *task.accesses;
  const auto matters = [&](const AddressRange& range) { return is_written(range); };
  if (task.follows_all || !accesses.wide_writes.empty() ||
      std::ranges::any_of(accesses.wide_reads, matters)) {
    for (Block block = task.follows_all ? 0 : first; block < nodes_.size(); ++block, ++steps_taken_)
      unite(first, block);
    for (const AddressRange& range : accesses.wide_reads) touch(first, range, false);
    for (const AddressRange& range : accesses.wide_writes) touch(first, range, true);
  }
  const Footprint& whole = *accesses.footprint;
  const bool is_aligned =
      accesses.keeps_alignment && std::ranges::all_of(accesses.pointers, [](std::uintptr_t one) {
        return one % known_alignment == 0;
      });
  for (std::size_t piece = 0; piece < task.pieces(); ++piece) {
    const std::size_t thread = piece * task.piece_threads;
    const auto own =
        task.pieces() > 1 && whole.of_threads
            ? whole.of_threads(thread, std::min(task.piece_threads, task.threads - thread),
                               is_aligned)
            : nullptr;
    add_patterns(task, own ? *own : whole, first + (piece * task.grid.volume()),
                 most_chain_threads);
  }
}

bool ChainFinder::add(const ChainTask& task, std::size_t most_threads) {
  const auto first = static_cast<Block>(nodes_.size());
  const auto levels = static_cast<std::uint32_t>(task.level + 1);
  for (std::size_t i = 0; i < task.grid.volume() * task.pieces(); ++i)
    nodes_.push_back({static_cast<Block>(first + i), levels, task.threads});
  steps_taken_ += task.grid.volume() / 8;
  heaviest_ = 0;
  old_nodes_.clear();
  old_ranges_.clear();
  const std::size_t old_levels = std::exchange(levels_, std::max<std::size_t>(levels_, levels));
  const bool is_limited = most_threads != SIZE_MAX;
  add_accesses(task, first, is_limited ? most_threads * levels_ : SIZE_MAX);
  if (!is_limited) return true;

  std::unordered_map<Block, std::size_t> own_threads;
  const auto fits = [&](Block block) {
    const Block root = root_of(block);
    return (own_threads[root] += task.threads) <= most_threads &&
           nodes_[root].threads <= most_threads * nodes_[root].levels;
  };
  if (heaviest_ <= most_threads * levels_ &&
      std::ranges::all_of(std::views::iota(first, static_cast<Block>(nodes_.size())), fits)) {
    return true;
  }
  for (const auto& [block, node] : old_nodes_ | std::views::reverse) nodes_[block] = node;
  for (const auto& [range, old] : old_ranges_ | std::views::reverse) {
    for (auto piece = pieces_.find(range.begin); piece->first < range.end; ++piece)
      piece->second = old;
  }
  nodes_.resize(first);
  levels_ = old_levels;
  return false;
}

std::vector<std::uint32_t> ChainFinder::chains() const {
  std::vector<std::uint32_t> chain_of(nodes_.size(), none);
  std::uint32_t count = 0;
  for (Block block = 0; block < nodes_.size(); ++block) {
    std::uint32_t& chain = chain_of[root_of(block)];
    if (chain == none) chain = count++;
    chain_of[block] = chain;
  }
  return chain_of;
}

std::vector<AddressRange> written_by(std::span<const ChainTask> tasks) {
  std::vector<AddressRange> ranges;
  for (const ChainTask& task : tasks) {
    if (task.accesses == nullptr) continue;
    const TaskAccesses& accesses = *task.accesses;
    ranges.insert(ranges.end(), accesses.wide_writes.begin(), accesses.wide_writes.end());
    for (const Footprint::Use& use : accesses.footprint->uses) {
      if (use.writes) ranges.push_back(use.hull().from(accesses.pointers[use.pointer]));
    }
  }
  return join_ranges(std::move(ranges), true);
}

std::vector<std::uint32_t> find_chains(std::span<const ChainTask> tasks) {
  const std::vector<AddressRange> written = written_by(tasks);
  ChainFinder finder(written);
  for (const ChainTask& task : tasks) finder.add(task);
  return finder.chains();
}

bool chains_hold(std::span<const ChainTask> before, std::span<const std::uint32_t> chains,
                 std::span<const ChainTask> now) {
  if (std::ranges::max(chains) == 0 || has_moved_rigidly(before, now)) return true;
  std::vector<std::uint32_t> old_of_new;
  const std::vector<std::uint32_t> found = find_chains(now);
  for (std::size_t block = 0; block < found.size(); ++block) {
    if (found[block] == old_of_new.size()) old_of_new.push_back(chains[block]);
    if (old_of_new[found[block]] != chains[block]) return false;
  }
  return true;
}

}  // namespace fatkernel
