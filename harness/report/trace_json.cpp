#include "harness/report/trace_json.hpp"

#include "harness/report/json_file.hpp"

namespace fatkernel {
namespace {

using OrderedJson = nlohmann::ordered_json;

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
  OrderedJson lanes = OrderedJson::array();
  Interval previous;
  for (const Interval& interval : merge_blocks(trace)) {
    if (lanes.empty() || interval.kernel != previous.kernel || interval.sm != previous.sm) {
      lanes.push_back({{"kernel", interval.kernel}, {"sm", interval.sm}, {"gap_run_ns", {}}});
      previous.end_ns = 0;
    }
    // Differences have fewer digits than times.
    OrderedJson& stretches = lanes.back()["gap_run_ns"];
    stretches.push_back(interval.start_ns - previous.end_ns);
    stretches.push_back(interval.end_ns - interval.start_ns);
    previous = interval;
  }
  OrderedJson json = head(row, trace);
  json["lanes"] = std::move(lanes);
  return dump_json(json) + '\n';
}

std::string format_timeline(const Row& row, const Trace& trace) {
  OrderedJson steps = OrderedJson::array();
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
  OrderedJson tasks = OrderedJson::array();
  for (const TracedTask& task : trace.tasks) {
    OrderedJson blocks = OrderedJson::array();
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
