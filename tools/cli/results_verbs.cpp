// The verbs that read a results folder, and print it or its changes.
#include <cstdio>
#include <ranges>

#include <fmt/core.h>
#include <fmt/format.h>

#include "harness/report/html/page.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::cli {
namespace {

Tables only(const Tables& tables, const std::vector<std::string>& names) {
  Tables kept;
  for (const std::string& name : names) {
    if (!tables.contains(name)) {
      throw InputError(fmt::format("this run has no table \"{}\"; it has {}", name,
                                   fmt::join(std::views::keys(tables), ", ")));
    }
    kept[name] = tables.at(name);
  }
  return kept;
}

void keep_cache(Tables& tables, const std::string& cache) {
  for (auto& [table, rows] : tables) {
    std::erase_if(rows, [&](const Row& row) { return name_of(row.cache) != cache; });
  }
  std::erase_if(tables, [](const auto& table) { return table.second.empty(); });
  if (tables.empty()) throw InputError(fmt::format("there are no {} rows to show", cache));
}

/// A name with a line end could otherwise pass for a line of the verdict.
void spell_out_names(Tables& tables) {
  for (auto& [table, rows] : tables) {
    for (Row& row : rows) {
      for (std::string* name : {&row.mix, &row.params, &row.strategy}) *name = printable(*name);
    }
  }
}

}  // namespace

ExitCode execute(const ShowCommand& command) {
  Results results = read_results(command.folder);
  if (!command.tables.empty()) results.tables = only(results.tables, command.tables);
  if (command.cache != "both") keep_cache(results.tables, command.cache);
  spell_out_names(results.tables);
  // The label stands at both ends, since the top of a long table scrolls away.
  fmt::print("{0}\n\n{1}\n{0}\n",
             "Recorded, not measured now: " + printable(format_context(results.context)),
             format_tables(results.tables));
  return ExitCode::success;
}

ExitCode execute(const ReportCommand& command) {
  require_writable_beside(command.folder, read_results(command.folder), command.output);
  write_files({{command.output, format_page(command.folder)}});
  fmt::print("Wrote {}\n", printable(command.output.string()));
  return ExitCode::success;
}

ExitCode execute(const CompareCommand& command) {
  const Results before = read_results(command.old_folder);
  const Results after = read_results(command.new_folder);
  const std::vector<Change> changes = find_changes(before.tables, after.tables, command.rules);
  std::vector<std::string> warnings = context_differences(before.context, after.context);
  if (std::filesystem::equivalent(command.old_folder, command.new_folder)) {
    warnings.emplace_back("OLD and NEW are the same folder");
  }
  for (const std::string& warning : warnings) {
    frontend::print_message("warning: " + printable(warning));
  }
  fmt::print("Old: {}\nNew: {}\n\n{}", printable(format_context(before.context)),
             printable(format_context(after.context)), format_changes(changes, command.rules));
  const ExitCode code = exit_code_of(changes, command.rules);
  if (code != ExitCode::bad_input) return code;
  std::fflush(stdout);
  throw InputError("no row has times in both runs");
}

}  // namespace fatkernel::cli
