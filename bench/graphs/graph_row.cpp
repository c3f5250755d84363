#include "bench/graphs/graph_row.hpp"

#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/report/csv.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::bench {
namespace {

using Column = std::pair<std::string, std::string>;  // Its name and its cell.

std::string decimal(std::optional<double> value) {
  return value ? fmt::format("{:.3f}", *value) : "";
}
std::string whole(std::optional<std::size_t> value) { return value ? std::to_string(*value) : ""; }
std::string gpu_us(const std::optional<Times>& times) {
  return times ? decimal(times->gpu_us.median) : "";
}
std::string wall_us(const std::optional<Times>& times) {
  return times ? decimal(times->wall_us) : "";
}

std::string speedup(const GraphRow& row) {
  if (!row.original || !row.optimized) return "";
  return decimal(row.original->gpu_us.median / row.optimized->gpu_us.median);
}

std::string format_line(const GraphRow& row, std::string Column::* part) {
  const std::vector<Column> columns = {
      {"program", row.program},
      {"original_us", gpu_us(row.original)},
      {"optimized_us", gpu_us(row.optimized)},
      {"verified", row.optimized ? "true" : "false"},
      {"speedup", speedup(row)},
      {"named_us", gpu_us(row.named)},
      {"tuned_us", gpu_us(row.tuned)},
      {"original_wall_us", wall_us(row.original)},
      {"optimized_wall_us", wall_us(row.optimized)},
      {"nodes", whole(row.nodes)},
      {"optimized_nodes", whole(row.optimized_nodes)},
      {"optimize_ms", decimal(row.optimize_ms)},
      {"first_optimize_ms", decimal(row.first_optimize_ms)},
      {"device", protect_text(row.device)},
      {"commit", commit},
      {"update_us_per_node", decimal(row.update_us_per_node)},
      {"plain_update_us_per_node", decimal(row.plain_update_us_per_node)},
  };
  std::vector<std::string> cells;
  cells.reserve(columns.size());
  for (const Column& column : columns) cells.push_back(column.*part);
  return format_csv_line(cells);
}

}  // namespace

std::string format_graph_header() { return format_line({}, &Column::first); }
std::string format_graph_row(const GraphRow& row) { return format_line(row, &Column::second); }

}  // namespace fatkernel::bench
