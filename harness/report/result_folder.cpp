#include "harness/report/result_folder.hpp"

#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/model/errors.hpp"
#include "harness/report/csv.hpp"
#include "harness/report/device_json.hpp"
#include "harness/report/findings_json.hpp"
#include "harness/report/json_file.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/report/rows_csv.hpp"
#include "harness/report/text.hpp"
#include "harness/report/trace_json.hpp"
#include "harness/store/signals.hpp"
#include "harness/support/text.hpp"

namespace fatkernel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunContext, gpu, driver, toolkit, commit, date, settings)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int results_format_version = 1;  // Of context.json and the tables together.
constexpr const char* context_file = "context.json";
constexpr const char* findings_file = "findings.json";
/// It is there while one run's files take the places of another's, which a kill can cut short.
constexpr const char* unfinished_file = "UNFINISHED";

struct TableEntry {
  std::size_t rows = 0;
  std::string digest;  // May be empty, or out of date if a script has added rows.
};

struct Contents {
  Results results;  // With no tables yet.
  std::map<std::string, TableEntry> tables;
  bool has_findings;
};

/// The names in context.json must not lead out of the folder.
void require_file_in(const std::string& subfolder, const std::string& path) {
  if (path.starts_with(subfolder) && path.find('/', subfolder.size()) == path.npos &&
      path.find('\0') == path.npos) {
    return;
  }
  throw InputError(fmt::format("it names the file {:.200}, which no run writes", printable(path)));
}

Contents parse_context(const std::string& text) {
  const Json json = parse_versioned(text, results_format_version);
  Contents contents{{json.get<RunContext>(), {}}, {}, json.contains("findings")};
  contents.results.context.driver_release = json.value("driver_release", "");
  for (const auto& [table, stamp] : json.value("table_stamps", Json::object_t{})) {
    RunContext& context = contents.results.context;
    const std::string commit = stamp.at("commit");
    if (commit != context.commit) context.other_commits[commit].push_back(table);
  }
  const Json digests = json.value("table_digests", Json::object());
  for (const auto& [name, rows] : json.at("table_rows").get<Json::object_t>()) {
    require_file_in("", name + ".csv");
    if (!rows.is_number_unsigned()) {
      throw InputError(fmt::format("table_rows has no count for {:.200}", printable(name)));
    }
    contents.tables[name] = {rows, digests.value(name, "")};
  }
  for (const std::string kind : {"traces", "plans"}) {
    for (const std::string& path : json.at(kind).get<std::vector<std::string>>()) {
      require_file_in(kind + '/', path);
      contents.results.attached.insert(path);
    }
  }
  return contents;
}

/// A file that ends inside a line was cut short, or saved by a spreadsheet that writes no last line
/// end. A cut can leave valid cells, so only the digest tells the two apart.
std::vector<Row> parse_unterminated_table(const std::string& text, const TableEntry& entry) {
  std::string cause = "if it is whole, add a line end";
  try {
    std::vector<Row> rows = parse_rows(text);
    if (digest_of(rows) == entry.digest) return rows;
    if (rows.size() < entry.rows)
      cause = fmt::format("it has {} of {} rows", rows.size(), entry.rows);
  } catch (const InputError& error) {
    cause = error.what();
  }
  throw InputError("it is cut short: it ends inside a line; " + cause);
}

std::vector<Row> parse_table(const std::string& text, const TableEntry& entry) {
  require_plain_text(text);
  const std::size_t last = text.find_last_not_of(" \t");
  if (last != text.npos && text[last] != '\n' && text[last] != '\r') {
    return parse_unterminated_table(text, entry);
  }
  std::vector<Row> rows = parse_rows(text);
  if (rows.size() != entry.rows) {
    throw InputError(fmt::format("{}it has {} rows, but {} says that the run wrote {}",
                                 rows.size() < entry.rows ? "it is cut short, or lost rows: " : "",
                                 rows.size(), context_file, entry.rows));
  }
  if (!is_utf8(text) && digest_of(rows) != entry.digest) {
    throw InputError("it is not UTF-8, so its names would change; save it as CSV in UTF-8");
  }
  return rows;
}

/// It looks for names and does not parse, so that a damaged run can be made again in its place.
bool holds_a_run(const fs::path& folder) {
  std::error_code missing;
  if (fs::exists(folder / unfinished_file, missing)) return true;
  if (!fs::is_regular_file(folder / context_file, missing)) return false;
  const std::string text = read_file(folder / context_file);
  return text.find(R"("table_rows")") != text.npos ||
         text.find(R"("findings": "findings.json")") != text.npos;
}

/// A table may be left from a run before the last, and so be known only by its columns.
bool is_table_of_a_run(const fs::path& table) {
  const std::string header = read_start(table);
  const auto has = [&](const char* column) { return header.find(column) < header.find('\n'); };
  return (has("strategy") && has("gpu_us_noise")) ||
         (fs::exists(table.parent_path() / context_file) &&
          read_file(table.parent_path() / context_file).find('"' + table.stem().string() + "\":") !=
              std::string::npos);
}

/// With links followed, as far as the path exists.
fs::path resolved(const fs::path& path) {
  std::error_code ignored;  // Then the path cannot be written either.
  // The first pass may drop a "missing/.." and so uncover more links.
  return fs::weakly_canonical(fs::weakly_canonical(fs::absolute(path), ignored), ignored);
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
  std::vector<fs::path> files = {folder / context_file, folder / findings_file};
  for (const std::string& name : tables) files.push_back(folder / (name + ".csv"));
  for (const fs::path& file : files) require_writable(file);
  const bool has_run = holds_a_run(folder);
  for (const fs::path& file : files) {
    if (std::error_code missing; !fs::exists(file, missing)) continue;
    if (has_run && (file.extension() != ".csv" || is_table_of_a_run(file))) continue;
    throw InputError(
        fmt::format("the results would overwrite {}, which is no part of a run; use another folder",
                    file.string()));
  }
  require_writable(folder / "traces" / "trace.json");
  require_writable(folder / "plans" / "plan.json");
}

void require_writable_beside(const fs::path& folder, const Results& results,
                             const fs::path& output) {
  if (output == "-") throw InputError("-o: this cannot go to standard output; name a file");
  std::set<std::string> names = results.attached;
  // Scripts add the last six.
  names.insert({context_file, findings_file, "graphs.csv", "random_graphs.csv", "planning.csv",
                "programs.csv", "record.csv", "torch.csv"});
  for (const auto& [name, rows] : results.tables) names.insert(name + ".csv");
  const fs::path target = resolved(output);
  for (const std::string& name : names) {
    if (target.empty() || target != resolved(folder / name)) continue;
    throw InputError(fmt::format("writing {} would overwrite the run's own {}; use another -o",
                                 output.string(), name));
  }
  require_writable(output);
}

void write_results(const fs::path& folder, const Results& results, std::vector<File> attached) {
  Json context = results.context;
  context["driver_release"] = results.context.driver_release;
  context["format_version"] = results_format_version;
  context["traces"] = context["plans"] = Json::array();
  context["table_rows"] = context["table_digests"] = Json::object();
  std::vector<File> files = std::move(attached);
  for (const File& file : files) {
    context[file.path.parent_path().string()].push_back(file.path.generic_string());
  }
  for (const auto& [name, rows] : results.tables) {
    context["table_rows"][name] = rows.size();
    context["table_digests"][name] = digest_of(rows);
    files.push_back({name + ".csv", format_rows(rows)});
  }
  context["findings"] = findings_file;
  files.push_back({findings_file, format_findings(results.tables)});
  files.push_back({context_file, dump_json(context, 2) + '\n'});
  files.insert(files.begin(), {unfinished_file, "This folder may hold parts of two runs.\n"});
  for (File& file : files) file.path = folder / file.path;
  const HeldSignals held;
  write_files(files);
  fs::remove(folder / unfinished_file);
}

Results read_results(const fs::path& folder) {
  if (std::error_code ignored; fs::is_regular_file(folder, ignored)) {
    throw InputError(
        fmt::format("{} is a file; give the folder that --out wrote", folder.string()));
  }
  if (std::error_code ignored; fs::exists(folder / unfinished_file, ignored)) {
    throw InputError(fmt::format(
        "{}: a run was stopped while it replaced these files, so they may be of two runs; run it "
        "again, or delete {} to read them as they are",
        folder.string(), unfinished_file));
  }
  Contents contents = parse_file(folder / context_file, parse_context);
  Results results = std::move(contents.results);
  for (const auto& table : contents.tables) {
    results.tables[table.first] =
        parse_file(folder / (table.first + ".csv"),
                   [&](const std::string& text) { return parse_table(text, table.second); });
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
