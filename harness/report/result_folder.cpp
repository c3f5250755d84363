#include "harness/report/result_folder.hpp"

#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/report/rows_csv.hpp"
#include "harness/report/trace_json.hpp"

namespace fatkernel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceSpec, name, compute_capability, sm_count,
                                   shared_bytes_per_sm, l2_bytes, memory_bytes, timer_step_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunContext, gpu, driver, toolkit, commit, date, settings)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int results_format_version = 1;  // Of context.json and the tables together.
constexpr const char* context_file = "context.json";

/// Calls `parse` on a file's contents, and puts the file's name in its errors.
template <class Parse>
auto parse_file(const fs::path& path, Parse parse) {
  const std::string contents = read_file(path);
  try {
    return parse(contents);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.kind.id] message"
    throw InputError(fmt::format("{}: {}", path.string(), what.substr(what.find(' ') + 1)));
  }
}

using RowCounts = std::map<std::string, std::size_t>;

std::pair<RunContext, RowCounts> parse_context(const std::string& text) {
  const Json json = Json::parse(text);
  if (const Json& version = json.at("format_version"); version != results_format_version) {
    throw InputError(fmt::format("its format_version is {}, and this fatkernel reads version {}",
                                 version.is_primitive() ? version.dump() : "not a number",
                                 results_format_version));
  }
  return {json.get<RunContext>(), json.at("table_rows").get<RowCounts>()};
}

}  // namespace

std::vector<File> trace_files(const Row& row, const Trace& trace, bool with_raw_blocks) {
  const std::string stem =
      fmt::format("traces/{}.{}.{}", row.mix, row.strategy, name_of(row.cache));
  std::vector<File> files = {{stem + ".json", format_merged_trace(row, trace)}};
  if (with_raw_blocks) files.push_back({stem + ".blocks.json", format_raw_trace(row, trace)});
  return files;
}

void require_writable_results(const fs::path& folder, const std::set<std::string>& tables) {
  for (const std::string& name : tables) require_writable(folder / (name + ".csv"));
  require_writable(folder / context_file);
  require_writable(folder / "traces" / "trace.json");
}

void write_results(const fs::path& folder, const Results& results, std::vector<File> traces) {
  Json context = results.context;
  context["format_version"] = results_format_version;
  context["traces"] = Json::array();
  context["table_rows"] = Json::object();
  std::vector<File> files = std::move(traces);
  for (const File& trace : files) context["traces"].push_back(trace.path.generic_string());
  for (const auto& [name, rows] : results.tables) {
    context["table_rows"][name] = rows.size();
    files.push_back({name + ".csv", format_rows(rows)});
  }
  files.push_back(
      {context_file, context.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'});
  for (File& file : files) file.path = folder / file.path;
  write_files(files);
}

Results read_results(const fs::path& folder) {
  const auto [context, row_counts] = parse_file(folder / context_file, parse_context);
  Results results{context, {}};
  for (const auto& [name, count] : row_counts) {
    const fs::path path = folder / fs::path(name + ".csv").filename();
    const std::vector<Row>& rows = results.tables[name] = parse_file(path, parse_rows);
    if (rows.size() != count) {
      throw InputError(fmt::format("{}: it has {} rows, but {} says that the run wrote {}",
                                   path.string(), rows.size(), context_file, count));
    }
  }
  return results;
}

}  // namespace fatkernel
