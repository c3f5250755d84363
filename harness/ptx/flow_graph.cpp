#include "harness/ptx/flow_graph.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

namespace fatkernel::ptx {
namespace {

constexpr std::size_t no_node = ~std::size_t{0};

/// Inline assembly repeats its own.
using Labels = std::multimap<std::string_view, std::size_t>;

/// Where a branch may lead. One through a table may lead to any label.
std::vector<std::size_t> targets_of(const Statement& statement, const Labels& labels) {
  std::vector<std::size_t> targets;
  auto [label, end] = std::pair(labels.begin(), labels.end());
  if (statement.is("bra") && !statement.operands.empty()) {
    std::tie(label, end) = labels.equal_range(statement.operands[0][0]);
  } else if (!statement.is("brx")) {
    return targets;
  }
  for (; label != end; ++label) targets.push_back(label->second);
  return targets;
}

std::vector<std::vector<std::size_t>> successors_in(const std::vector<Statement>& body) {
  Labels labels;
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (body[i].kind == Statement::Kind::label) labels.emplace(body[i].word, i);
  }
  std::vector<std::vector<std::size_t>> next(body.size() + 1);
  for (std::size_t i = 0; i < body.size(); ++i) {
    next[i] = targets_of(body[i], labels);
    if (body[i].is("ret") || body[i].is("exit")) next[i].push_back(body.size());
    if (next[i].empty() || !body[i].guard.empty()) next[i].push_back(i + 1);
  }
  return next;
}

}  // namespace

FlowGraph::FlowGraph(const Function& function) : FlowGraph(successors_in(function.body)) {}

FlowGraph::FlowGraph(std::vector<std::vector<std::size_t>> next)
    : end_(next.size() - 1),
      next_(std::move(next)),
      previous_(end_ + 1),
      meeting_(end_ + 1, no_node) {
  for (std::size_t at = 0; at < end_; ++at) {
    for (const std::size_t later : next_[at]) previous_[later].push_back(at);
  }
  find_meetings();
}

std::optional<std::size_t> FlowGraph::meeting_after(std::size_t at) const {
  return meeting_[at] != no_node ? std::optional(meeting_[at]) : std::nullopt;
}

std::vector<std::size_t> FlowGraph::parted_after(std::size_t fork) const {
  std::vector<std::size_t> parted;
  std::set<std::size_t> seen = {meeting_[fork], end_};
  for (std::vector<std::size_t> open = next_[fork]; !open.empty();) {
    const std::size_t at = open.back();
    open.pop_back();
    if (!seen.insert(at).second) continue;
    parted.push_back(at);
    open.insert(open.end(), next_[at].begin(), next_[at].end());
  }
  return parted;
}

/// The reverse of a depth-first postorder.
std::vector<std::size_t> FlowGraph::running_order() const {
  std::vector<std::size_t> order;
  std::vector<bool> seen(end_ + 1);
  seen[0] = true;
  for (std::vector<std::pair<std::size_t, std::size_t>> path = {{0, 0}}; !path.empty();) {
    auto& [at, tried] = path.back();
    if (tried == next_[at].size()) {
      order.push_back(at);
      path.pop_back();
    } else if (const std::size_t next = next_[at][tried++]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

std::vector<std::vector<std::size_t>> FlowGraph::loops() const {
  const std::vector<std::size_t> order = running_order();
  std::vector<std::size_t> rank(end_ + 1, no_node);
  for (std::size_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
  std::vector<std::vector<std::size_t>> loops;
  for (const std::size_t head : order) {
    // What leads back to the head without passing anything that runs before it.
    std::set<std::size_t> ranks;
    for (std::vector<std::size_t> open = previous_[head]; !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      if (rank[at] == no_node || rank[at] < rank[head] || !ranks.insert(rank[at]).second) continue;
      if (at != head) open.insert(open.end(), previous_[at].begin(), previous_[at].end());
    }
    if (ranks.empty()) continue;
    std::vector<std::size_t>& loop = loops.emplace_back();
    for (const std::size_t place : ranks) loop.push_back(order[place]);
  }
  return loops;
}

std::vector<std::vector<std::size_t>> FlowGraph::ways_round(
    std::span<const std::size_t> loop) const {
  const std::set<std::size_t> inside(loop.begin(), loop.end());
  std::vector<std::vector<std::size_t>> ways;
  for (const std::size_t last : previous_[loop.front()]) {
    if (!inside.contains(last)) continue;
    std::set<std::size_t> passed = {loop.front()};
    for (std::vector<std::size_t> open = {last}; !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      if (inside.contains(at) && passed.insert(at).second) {
        open.insert(open.end(), previous_[at].begin(), previous_[at].end());
      }
    }
    if (passed.size() == loop.size()) continue;
    std::ranges::copy_if(loop, std::back_inserter(ways.emplace_back()),
                         [&](std::size_t at) { return passed.contains(at); });
  }
  return ways;
}

void FlowGraph::find_meetings() {
  // The nodes from which the end can be reached, each after one that follows it.
  std::vector<std::size_t> order = {end_};
  std::vector<std::size_t> rank(end_ + 1, no_node);
  rank[end_] = 0;
  for (std::size_t done = 0; done < order.size(); ++done) {
    for (const std::size_t at : previous_[order[done]]) {
      if (rank[at] != no_node) continue;
      rank[at] = order.size();
      order.push_back(at);
    }
  }
  meeting_[end_] = end_;
  for (bool changed = true; changed;) {
    changed = false;
    for (const std::size_t at : std::span(order).subspan(1)) {
      std::size_t common = meeting_[at];
      for (std::size_t other : next_[at]) {
        if (meeting_[other] == no_node) continue;
        if (common == no_node) common = other;
        while (common != other) {
          std::size_t& farther = rank[common] > rank[other] ? common : other;
          farther = meeting_[farther];
        }
      }
      changed = std::exchange(meeting_[at], common) != common || changed;
    }
  }
}

}  // namespace fatkernel::ptx
