#include "harness/import/cuda_graph/snapshot.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <queue>
#include <utility>

#include "harness/model/errors.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {

void mark_lifetime(std::vector<GraphNode>& nodes, std::size_t allocation, std::size_t free) {
  // Back from the free as far as the allocation, and then forwards along the edges just walked.
  std::map<std::size_t, std::vector<std::size_t>> followers = {{free, {}}};
  for (std::vector pending = {free}; !pending.empty();) {
    const std::size_t id = pending.back();
    pending.pop_back();
    for (const std::size_t earlier : nodes[id].task.after) {
      if (!followers.contains(earlier) && earlier != allocation) pending.push_back(earlier);
      followers[earlier].push_back(id);
    }
  }
  for (std::vector pending = {allocation}; !pending.empty();) {
    const std::size_t id = pending.back();
    pending.pop_back();
    nodes[id].may_use_allocations = true;
    std::ranges::copy(std::exchange(followers[id], {}), std::back_inserter(pending));
  }
}

std::vector<GraphNode> in_running_order(std::vector<GraphNode> nodes) {
  std::vector<std::vector<std::size_t>> followers(nodes.size());
  std::vector<std::size_t> waits(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    waits[id] = nodes[id].task.after.size();
    if (waits[id] == 0) ready.push(id);
    for (const std::size_t earlier : nodes[id].task.after) followers[earlier].push_back(id);
  }
  std::vector<GraphNode> ordered;
  // To wait for a node is to wait for these of the ordered ones.
  std::vector<std::vector<std::size_t>> stands_for(nodes.size());
  while (!ready.empty()) {
    const std::size_t id = ready.top();
    ready.pop();
    std::vector<std::size_t> after;
    for (const std::size_t earlier : nodes[id].task.after) {
      after.insert(after.end(), stands_for[earlier].begin(), stands_for[earlier].end());
    }
    sort_unique(after);
    if (nodes[id].is_empty) {
      stands_for[id] = std::move(after);
    } else {
      stands_for[id] = {ordered.size()};
      Task& task = ordered.emplace_back(std::move(nodes[id])).task;
      task.after = std::move(after);
      for (TaskEdge& edge : task.early_edges) edge.from = stands_for[edge.from].at(0);
    }
    for (const std::size_t later : followers[id]) {
      if (--waits[later] == 0) ready.push(later);
    }
  }
  if (std::ranges::any_of(waits, std::identity())) throw InputError("the graph has a cycle");
  return ordered;
}

}  // namespace fatkernel
