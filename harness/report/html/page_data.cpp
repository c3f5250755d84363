#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/report/html/page.hpp"
#include "harness/report/html/script_json.hpp"
#include "harness/report/html/timeline_data.hpp"
#include "harness/report/json_file.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/stored_trace.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"
#include "harness/report/verdict.hpp"
#include "harness/report/version.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::size_t most_plan_lines = 100;  // Of steps, and of candidates.
constexpr std::size_t most_step_tasks = 12;

template <class Number>
Json or_null(const std::optional<Number>& value) {
  return value ? Json(*value) : Json();
}

template <class Items, class Convert>
Json list_of(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json pairs_of(const std::map<std::string, std::string>& texts) {
  return list_of(texts, [](const auto& pair) {
    return Json::array({printable(pair.first), printable(pair.second)});
  });
}

Json context_data(const RunContext& context) {
  const DeviceSpec& gpu = context.gpu;
  return {{"gpu",
           {{"name", printable(gpu.name)},
            {"compute_capability", gpu.compute_capability},
            {"sm_count", gpu.sm_count},
            {"clock_ghz", gpu.clock_ghz},
            {"memory_bytes", gpu.memory_bytes},
            {"l2_bytes", gpu.l2_bytes},
            {"shared_bytes_per_sm", gpu.shared_bytes_per_sm},
            {"registers_per_sm", gpu.registers_per_sm},
            {"threads_per_sm", gpu.threads_per_sm},
            {"blocks_per_sm", gpu.blocks_per_sm},
            {"peak_tflop_per_s", gpu.peak_tflop_per_s},
            {"peak_tb_per_s", gpu.peak_tb_per_s},
            {"launch_us", gpu.launch_us},
            {"timer_step_ns", gpu.timer_step_ns}}},
          {"driver", printable(context.driver)},
          {"driver_release", printable(context.driver_release)},
          {"toolkit", printable(context.toolkit)},
          {"commit", printable(format_commits(context))},
          {"date", printable(context.date)},
          {"settings", pairs_of(context.settings)},
          {"written_by", version}};
}

Json finding_data(const Finding& finding) {
  return {{"cause", finding.cause},
          {"title", printable(finding.title)},
          {"basis", name_of(finding.basis)},
          {"evidence", printable(finding.evidence)},
          {"remedy", printable(finding.remedy)}};
}

/// What was not measured is null or absent.
Json row_data(const Row& row) {
  Json json = {{"strategy", printable(row.strategy)},
               {"status", name_of(row.status)},
               {"tasks", row.tasks},
               {"launches", or_null(row.launches)},
               {"speedup", or_null(row.speedup)},
               {"floor_us", or_null(row.floor_us)},
               {"trace_overhead_pct", or_null(row.trace_overhead_pct)},
               {"plan", printable(row.plan)},
               {"limit", printable(row.limit)},
               {"note", printable(row.note)},
               {"findings", list_of(row.findings, finding_data)},
               {"explanation", list_of(row.explanation, printable)},
               {"labels", pairs_of(row.labels)},
               {"extras", list_of(row.extras, [](const auto& pair) {
                  return Json::array({printable(pair.first), pair.second});
                })}};
  if (const auto& times = row.times) {
    json.update({{"gated", times->gated},
                 {"samples", times->samples},
                 {"gpu_us", times->gpu_us.median},
                 {"p05_us", times->gpu_us.p05},
                 {"p95_us", times->gpu_us.p95},
                 {"wall_us", times->wall_us},
                 {"submit_us", times->submit_us}});
    if (times->gated_us) json["gated_us"] = *times->gated_us;
    if (const auto& other = times->other_mode) {
      json.update({{"other_gpu_us", other->gpu_us}, {"other_pct", other->share_pct}});
    }
  }
  if (const auto& sm = row.sm) {
    json.update({{"idle_pct", sm->idle_pct},
                 {"imbalance_pct", sm->imbalance_pct},
                 {"tail_us", sm->tail_us}});
  }
  return json;
}

Json first_of(const Json& list, std::size_t most) {
  const auto& items = list.get_ref<const Json::array_t&>();
  return Json::array_t(items.begin(), items.begin() + std::min(most, items.size()));
}

Json step_data(Json step) {
  const Json tasks = step.value("tasks", Json::array());
  step["task_count"] = tasks.size();
  step["tasks"] = first_of(tasks, most_step_tasks);
  return step;
}

Json candidate_data(const Json& candidate) {
  const auto number = [&](const char* key) {
    const Json value = candidate.value(key, Json());
    return value.is_null() ? value : Json(value.get<double>());
  };
  return {{"summary", printable(candidate.at("summary").get<std::string>())},
          {"modelled_us", number("modelled_us")},
          {"raced_us", number("raced_us")},
          {"samples", number("samples")}};
}

Json plan_data(const fs::path& path) {
  const SavedPlan saved = read_plan(path);  // It checks the steps, and how deep the file nests.
  return parse_file(path, [&](const std::string& text) -> Json {
    const Json json = Json::parse(text);
    const Json candidates = json.value("candidates", Json::array());
    if (!candidates.is_array()) throw InputError("candidates is not a list");
    return {{"as_graph", saved.plan.as_graph},
            {"step_count", saved.plan.steps.size()},
            {"steps", list_of(first_of(json.at("steps"), most_plan_lines), step_data)},
            {"candidate_count", candidates.size()},
            {"candidates", list_of(first_of(candidates, most_plan_lines), candidate_data)}};
  });
}

/// The heats that differ only in their last parameter, each set with its verdict.
Json series_data(const std::vector<Heat>& points) {
  std::map<std::tuple<std::string, std::string, Cache>, std::size_t> places;
  std::vector<std::vector<Row>> rows;
  Json all = Json::array();
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Row& row = points[i].front();
    const std::size_t space = row.params.rfind(' ');
    const std::string others = row.params.substr(0, space == std::string::npos ? 0 : space);
    const auto [place, is_new] = places.try_emplace({row.mix, others, row.cache}, rows.size());
    if (is_new) {
      rows.emplace_back();
      all.push_back({{"others", printable(others)}});
    }
    all[place->second]["heats"].push_back(i);
    rows[place->second].insert(rows[place->second].end(), points[i].begin(), points[i].end());
  }
  for (std::size_t i = 0; i < rows.size(); ++i) all[i]["verdicts"] = sweep_verdicts(rows[i]);
  return all;
}

/// Describes tables, and gathers the rows that have traces.
class Describer {
 public:
  Describer(const fs::path& folder, const Results& results) : folder_(folder), results_(results) {}

  Json table_data(const std::string& name, const std::vector<Row>& rows) {
    const std::vector<Heat> all = heats(rows);
    return {{"name", printable(name)},
            {"heats", list_of(all, [&](const Heat& heat) { return heat_data(heat); })},
            {"series", name == "sweeps" ? series_data(all) : Json::array()}};
  }

  [[nodiscard]] const std::vector<Row>& traced() const { return traced_; }

 private:
  Json heat_data(const Heat& heat) {
    return {{"mix", printable(heat.front().mix)},
            {"params", printable(heat.front().params)},
            {"cache", name_of(heat.front().cache)},
            {"winners", list_of(winners(heat), printable)},
            {"verdict", printable(verdict(heat).substr(heat_name(heat).size() + 2))},
            {"rows", list_of(heat, [&](const Row& row) { return row_with_files(row); })}};
  }

  Json row_with_files(const Row& row) {
    Json json = row_data(row);
    // A file's name does not say which table it is for, and a study may run a mix's namesake.
    const std::string stem = stem_of(row);
    if (!claimed_.insert(stem).second) return json;
    if (const std::string plan = "plans/" + stem + ".json"; results_.attached.contains(plan)) {
      json["plan_file"] = plan_data(folder_ / plan);
    }
    if (has_trace(results_, row)) {
      json["trace"] = traced_.size();
      traced_.push_back(row);
    }
    return json;
  }

  const fs::path& folder_;
  const Results& results_;
  std::set<std::string> claimed_;
  std::vector<Row> traced_;
};

}  // namespace

std::string format_page_data(const fs::path& folder) {
  const Results results = read_results(folder);
  Describer describer(folder, results);
  Json tables = Json::array();
  if (const auto mixes = results.tables.find(mixes_table); mixes != results.tables.end()) {
    tables.push_back(describer.table_data(mixes->first, mixes->second));
  }
  for (const auto& [name, rows] : results.tables) {
    if (name != mixes_table) tables.push_back(describer.table_data(name, rows));
  }
  const std::vector<std::string> traces =
      format_timelines(describer.traced().size(), [&](std::size_t index) {
        return read_trace(folder, results, describer.traced()[index]).value();
      });
  return fmt::format(R"({{"context":{},"tables":{},"traces":[{}]}})",
                     script_json(context_data(results.context)), script_json(tables),
                     fmt::join(traces, ","));
}

}  // namespace fatkernel
