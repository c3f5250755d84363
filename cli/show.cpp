#include <string>

#include <fmt/core.h>

#include "cli/verbs.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"

namespace fatkernel::cli {

void add_show(CLI::App& app) {
  CLI::App* verb = app.add_subcommand("show", "Print the tables and verdicts of a recorded run");
  const CLI::Option* folder =
      verb->add_option("DIR", "A folder written by fatkernel-bench --out")->required();
  verb->footer("Example:\n  fatkernel show results/h100");
  verb->callback([folder] {
    const Results results = read_results(folder->as<std::string>());
    // The label stands at both ends, since the top of a long table scrolls away.
    fmt::print("{0}\n\n{1}\n{0}\n",
               "Recorded, not measured now: " + format_context(results.context),
               format_tables(results.tables));
  });
}

}  // namespace fatkernel::cli
