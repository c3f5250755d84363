#include "harness/plan/graph/account.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include "harness/plan/staging.hpp"
#include "harness/report/text.hpp"

namespace fatkernel {
namespace {

using Tally = std::map<std::string, std::size_t>;  // Tasks by what they are.

/// The most frequent first.
std::string format_tally(const Tally& tally) {
  constexpr std::size_t most_names = 5;
  std::vector<std::pair<std::string, std::size_t>> sorted(tally.begin(), tally.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& one) { return one.second; });
  std::vector<std::string> parts;
  parts.reserve(sorted.size());
  for (const auto& [name, count] : sorted) parts.push_back(fmt::format("{} {}", count, name));
  if (parts.size() > most_names) {
    parts.resize(most_names - 1);
    parts.push_back(fmt::format("launches of {} more kernels", tally.size() - parts.size()));
  }
  return listed(parts);
}

std::size_t longest_chain(const Dependencies& edges) {
  return edges.empty() ? 0 : std::ranges::max(earliest_levels(edges)) + 1;
}

std::string describe_edges(const GraphMix& graph) {
  if (graph.mix.tasks.size() > max_reordered_nodes) {
    return fmt::format("Kept every edge, as in any graph of over {} nodes.", max_reordered_nodes);
  }
  if (graph.overlaps_too_often) {
    return "Kept every edge, since the ranges that its nodes use overlap millions of times.";
  }
  const Dependencies needed = find_dependencies(graph.mix);
  std::size_t edges = 0;
  std::size_t kept = 0;
  for (TaskId id = 0; id < needed.size(); ++id) {
    edges += graph.given_edges[id].size();
    kept += std::ranges::count_if(graph.given_edges[id], [&](TaskId earlier) {
      return std::ranges::binary_search(needed[id], earlier);
    });
  }
  return fmt::format("{} of {} edges are not needed. The longest chain of nodes is {}, and was {}.",
                     edges - kept, edges, longest_chain(needed), longest_chain(graph.given_edges));
}

}  // namespace

std::vector<std::string> describe_limits(const GraphMix& graph, std::span<const std::string> kept) {
  const bool has_order = longest_chain(graph.given_edges) > 1;
  std::map<std::string, Tally> unfused;
  std::map<std::string, Tally> ordered;
  for (TaskId id = 0; id < graph.mix.tasks.size(); ++id) {
    const Task& task = graph.mix.tasks[id];
    std::string why = kept.empty() ? "" : kept[id];
    if (why.empty() && task.launch() != nullptr) why = task.launch()->why_as_given;
    if (!why.empty()) ++unfused[why][task.what()];
    if (has_order && !graph.effects.empty() && !graph.effects[id].why_ordered.empty()) {
      ++ordered[graph.effects[id].why_ordered][task.what()];
    }
  }
  // Each node that a limit holds back costs about one launch gap.
  std::multimap<std::size_t, std::string, std::greater<>> by_nodes;
  const auto add = [&](const char* verb, const std::map<std::string, Tally>& by_reason) {
    for (const auto& [why, tally] : by_reason) {
      std::size_t nodes = 0;
      for (const auto& [name, count] : tally) nodes += count;
      by_nodes.emplace(nodes, fmt::format("{} {}: {}{}", verb, format_tally(tally), why,
                                          why.ends_with('.') ? "" : "."));
    }
  };
  add("Left unfused", unfused);
  add("Kept all the edges of", ordered);
  constexpr std::size_t most_limits = 6;
  std::vector<std::string> lines;
  if (has_order) lines.push_back(describe_edges(graph));
  for (const auto& [nodes, line] : by_nodes | std::views::take(most_limits)) lines.push_back(line);
  if (by_nodes.size() > most_limits) {
    lines.push_back(
        fmt::format("{} more limits hold back fewer nodes.", by_nodes.size() - most_limits));
  }
  return lines;
}

std::string format_account(const std::string& name, const Account& account,
                           std::span<const std::string> lines) {
  std::string text =
      account.changed
          ? fmt::format("{}: {} nodes became {}. ", name, account.nodes_before, account.nodes_after)
          : fmt::format("{}: unchanged, since {}.", name, account.reason);
  if (account.changed && account.original_us && account.optimized_us) {
    text += fmt::format("Verified, and measured at {} us against {} us.",
                        three_digits(*account.optimized_us), three_digits(*account.original_us));
  } else if (account.changed) {
    text += "Nothing was run, so no gain was measured.";
  }
  text = printable(text) + '\n';
  for (const std::string& line : lines) text += fmt::format("  {}\n", printable(line));
  return text;
}

}  // namespace fatkernel
