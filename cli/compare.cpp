#include "cli/compare.hpp"

#include <cstdio>

#include <fmt/core.h>

#include "frontend/console.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"

namespace fatkernel::cli {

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
