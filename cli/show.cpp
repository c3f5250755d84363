#include <ranges>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "cli/verbs.hpp"
#include "harness/model/errors.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/terminal.hpp"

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

}  // namespace

void add_show(CLI::App& app) {
  CLI::App* verb = app.add_subcommand("show", "Print the tables and verdicts of a recorded run");
  const CLI::Option* folder =
      verb->add_option("DIR", "A folder written by fatkernel-bench --out")->required();
  const CLI::Option* names =
      verb->add_option("TABLE", "Show only these, such as mixes or copy_order")
          ->expected(0, CLI::detail::expected_max_vector_size)
          ->allow_extra_args();
  verb->footer("Examples:\n  fatkernel show results/h100\n  fatkernel show results/h100 mixes");
  verb->callback([folder, names] {
    Results results = read_results(folder->as<std::string>());
    if (!names->empty()) results.tables = only(results.tables, names->results());
    // The label stands at both ends, since the top of a long table scrolls away.
    fmt::print("{0}\n\n{1}\n{0}\n",
               "Recorded, not measured now: " + format_context(results.context),
               format_tables(results.tables));
  });
}

}  // namespace fatkernel::cli
