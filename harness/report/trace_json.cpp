#include "harness/report/trace_json.hpp"

#include <cstdint>
#include <utility>
#include <vector>

#include "harness/report/json_file.hpp"

namespace fatkernel {
namespace {

using OrderedJson = nlohmann::ordered_json;
// With JSON_DIAGNOSTICS, which Debian turns on, appending to an OrderedJson visits all its items.
using LongList = OrderedJson::array_t;

OrderedJson head(const Row& row, const Trace& trace) {
  return {{"format_version", trace_format_version},
          {"mix", row.mix},
          {"strategy", row.strategy},
          {"cache", name_of(row.cache)},
          {"sm_count", trace.sm_count},
          {"kernels", trace.kernels}};
}

}  // namespace

std::string format_merged_trace(const Row& row, const Trace& trace) {
  LongList lanes;
  const std::vector<Interval> merged = merge_blocks(trace);
  for (auto next = merged.begin(); next != merged.end();) {
    const Interval& first = *next;
    std::vector<std::uint64_t> lengths_ns;  // Differences have fewer digits than times.
    std::uint64_t end_ns = 0;
    for (; next != merged.end() && next->kernel == first.kernel && next->sm == first.sm; ++next) {
      lengths_ns.insert(lengths_ns.end(), {next->start_ns - end_ns, next->end_ns - next->start_ns});
      end_ns = next->end_ns;
    }
    lanes.push_back({{"kernel", first.kernel}, {"sm", first.sm}, {"gap_run_ns", lengths_ns}});
  }
  OrderedJson json = head(row, trace);
  json["lanes"] = std::move(lanes);
  return dump_json(json) + '\n';
}

std::string format_timeline(const Row& row, const Trace& trace) {
  LongList steps;
  for (const StepSpan& span : trace.timeline) {
    steps.push_back({span.name, span.tasks, name_of(span.activity), span.lane, span.ready_ns,
                     span.start_ns, span.end_ns});
  }
  OrderedJson json = head(row, trace);
  json["trace_overhead_pct"] =
      row.trace_overhead_pct ? OrderedJson(*row.trace_overhead_pct) : OrderedJson();
  json["modelled"] = "start_ns of each upload and download";
  json["columns"] = step_columns;
  json["steps"] = std::move(steps);
  return dump_json(json) + '\n';
}

std::string format_raw_trace(const Row& row, const Trace& trace) {
  LongList tasks;
  for (const TracedTask& task : trace.tasks) {
    LongList blocks;
    for (const Interval& block : task.blocks) {
      blocks.push_back({block.sm, block.start_ns, block.end_ns});
    }
    tasks.push_back(
        {{"name", task.name}, {"kernel", task.blocks.at(0).kernel}, {"blocks", std::move(blocks)}});
  }
  OrderedJson json = head(row, trace);
  json["tasks"] = std::move(tasks);
  return dump_json(json) + '\n';
}

}  // namespace fatkernel
