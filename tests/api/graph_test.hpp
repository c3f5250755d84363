#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include <gmock/gmock.h>

#include <fatkernel/graph.hpp>

#include "tests/api/graphs.hpp"
#include "tests/api/memory.hpp"

namespace fatkernel::test {

/// What the user says about the kernels' pointers.
enum class Knowledge : std::uint8_t { none, named, vouched };
constexpr Knowledge all_knowledge[] = {Knowledge::none, Knowledge::named, Knowledge::vouched};
constexpr Knowledge some_knowledge[] = {Knowledge::named, Knowledge::vouched};
std::ostream& operator<<(std::ostream& stream, Knowledge knowledge);

testing::AssertionResult is_changed(const OptimizedGraph& result);
testing::AssertionResult has_at_most(std::size_t nodes, const OptimizedGraph& result);
testing::AssertionResult mentions(const OptimizedGraph& result, const std::string& text);

/// Skips the test, and says why, where there is no GPU.
class GraphTest : public testing::Test {
 protected:
  static constexpr int few_replays = 10;

  void SetUp() override;

  /// They cover the arrays that `memory` has so far.
  [[nodiscard]] GraphOptions options_for(Knowledge knowledge) const;
  [[nodiscard]] GraphOptions tuning_options() const;

  /// Adds small kernels, each on a new array. Some dozens make a graph worth changing.
  void add_independent(cudaStream_t stream, unsigned count);
  Graph independent_kernels(unsigned count);

  /// The arrays after these replays, from their first contents.
  [[nodiscard]] Snapshot run(const Exec& exec, int replays = few_replays) const;
  [[nodiscard]] Snapshot run(cudaGraph_t graph, int replays = few_replays) const;

  /// Whether the result gives `want`, as the original did.
  [[nodiscard]] testing::AssertionResult gives(const Snapshot& want, const OptimizedGraph& result,
                                               int replays = few_replays) const;

  /// Whether `optimize` returns the graph itself, with `word` in its reason.
  static testing::AssertionResult is_handed_back(const Graph& graph, const GraphOptions& options,
                                                 const std::string& word);

  /// Optimizes the graph, and expects the result to give the original's bits.
  OptimizedGraph optimize_and_check(const Graph& graph, const GraphOptions& options);

  Memory memory;
};

}  // namespace fatkernel::test
