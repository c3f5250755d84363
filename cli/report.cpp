#include "cli/report.hpp"

#include <fmt/core.h>

#include "harness/page/page.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/text.hpp"

namespace fatkernel::cli {

ExitCode execute(const ReportCommand& command) {
  require_writable_beside(command.folder, read_results(command.folder), command.output);
  write_files({{command.output, format_page(command.folder)}});
  fmt::print("Wrote {}\n", printable(command.output.string()));
  return ExitCode::success;
}

}  // namespace fatkernel::cli
