#include "harness/report/result_folder.hpp"

#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/report/findings_json.hpp"
#include "harness/report/json_file.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/report/rows_csv.hpp"
#include "harness/report/text.hpp"
#include "harness/report/trace_json.hpp"

namespace fatkernel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceSpec, name, compute_capability, sm_count,
                                   shared_bytes_per_sm, l2_bytes, memory_bytes, timer_step_ns,
                                   registers_per_sm, threads_per_sm, blocks_per_sm,
                                   reserved_shared_bytes, clock_ghz, peak_tflop_per_s,
                                   peak_tb_per_s, launch_us, sm_groups, sms_per_group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunContext, gpu, driver, toolkit, commit, date, settings)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int results_format_version = 1;  // Of context.json and the tables together.
constexpr const char* context_file = "context.json";
constexpr const char* findings_file = "findings.json";

struct Contents {
  Results results;  // With no tables yet.
  std::map<std::string, std::size_t> row_counts;
  bool has_findings;
};

Contents parse_context(const std::string& text) {
  const Json json = parse_versioned(text, results_format_version);
  Contents contents{{json.get<RunContext>(), {}}, {}, json.contains("findings")};
  json.at("table_rows").get_to(contents.row_counts);
  for (const char* kind : {"traces", "plans"}) {
    contents.results.attached.merge(json.at(kind).get<std::set<std::string>>());
  }
  return contents;
}

}  // namespace

std::string stem_of(const Row& row) {
  return fmt::format("{}.{}.{}", file_name_of(row.mix), file_name_of(row.strategy),
                     name_of(row.cache));
}

std::vector<File> trace_files(const Row& row, const Trace& trace, bool with_raw_blocks) {
  const std::string stem = fmt::format("traces/{}", stem_of(row));
  std::vector<File> files = {{stem + ".json", format_merged_trace(row, trace)}};
  if (with_raw_blocks) files.push_back({stem + ".blocks.json", format_raw_trace(row, trace)});
  if (!trace.timeline.empty()) files.push_back(timeline_file(row, trace));
  return files;
}

File timeline_file(const Row& row, const Trace& trace) {
  return {fmt::format("traces/{}.steps.json", stem_of(row)), format_timeline(row, trace)};
}

File plan_file(const Row& row, const Mix& mix, const Plan& plan,
               std::span<const Candidate> candidates) {
  return {fmt::format("plans/{}.json", stem_of(row)),
          format_plan(describe_plan(row.mix, mix, plan), row.device, candidates)};
}

void require_writable_results(const fs::path& folder, const std::set<std::string>& tables) {
  for (const std::string& name : tables) require_writable(folder / (name + ".csv"));
  require_writable(folder / context_file);
  require_writable(folder / findings_file);
  require_writable(folder / "traces" / "trace.json");
  require_writable(folder / "plans" / "plan.json");
}

void write_results(const fs::path& folder, const Results& results, std::vector<File> attached) {
  Json context = results.context;
  context["format_version"] = results_format_version;
  context["traces"] = context["plans"] = Json::array();
  context["table_rows"] = Json::object();
  std::vector<File> files = std::move(attached);
  for (const File& file : files) {
    context[file.path.parent_path().string()].push_back(file.path.generic_string());
  }
  for (const auto& [name, rows] : results.tables) {
    context["table_rows"][name] = rows.size();
    files.push_back({name + ".csv", format_rows(rows)});
  }
  context["findings"] = findings_file;
  files.push_back({findings_file, format_findings(results.tables)});
  files.push_back({context_file, dump_json(context, 2) + '\n'});
  for (File& file : files) file.path = folder / file.path;
  write_files(files);
}

Results read_results(const fs::path& folder) {
  Contents contents = parse_file(folder / context_file, parse_context);
  Results results = std::move(contents.results);
  for (const auto& [name, count] : contents.row_counts) {
    const fs::path path = folder / fs::path(name + ".csv").filename();
    const std::vector<Row>& rows = results.tables[name] = parse_file(path, parse_rows);
    if (rows.size() != count) {
      throw InputError(fmt::format("{}: it has {} rows, but {} says that the run wrote {}",
                                   path.string(), rows.size(), context_file, count));
    }
  }
  if (contents.has_findings) {
    parse_file(folder / findings_file, [&](const std::string& text) {
      require_whole_json(text);
      parse_findings(text, results.tables);
    });
  }
  return results;
}

}  // namespace fatkernel
