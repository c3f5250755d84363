#include "cli/show.hpp"

#include <ranges>

#include <fmt/format.h>

#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"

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

}  // namespace fatkernel::cli
