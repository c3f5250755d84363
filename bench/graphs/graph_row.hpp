// A line of graphs.csv.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "harness/model/result.hpp"

namespace fatkernel::bench {

/// What was not measured, or not verified, is absent, and its cell is empty.
struct GraphRow {
  std::string program;
  std::string device{};
  std::optional<Times> original{};
  std::optional<Times> optimized{};  ///< With the program's own options.
  std::optional<Times> named{};      ///< With all its buffers named too.
  std::optional<Times> tuned{};      ///< The same, with tuning.
  std::optional<std::size_t> nodes{};
  std::optional<std::size_t> optimized_nodes{};
  std::optional<double> optimize_ms{};
  std::optional<double> first_optimize_ms{};
  /// The host's time in `update`, for each node of the program's graph.
  std::optional<double> update_us_per_node{};
  /// The same for cudaGraphExecUpdate, on an instance of the program's own graph.
  std::optional<double> plain_update_us_per_node{};
};

std::string format_graph_header();
std::string format_graph_row(const GraphRow& row);

}  // namespace fatkernel::bench
