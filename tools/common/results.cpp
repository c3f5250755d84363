#include "tools/common/results.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "harness/diagnose/facts_json.hpp"
#include "harness/measure/run_context.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/report/version.hpp"
#include "harness/runtime/device.hpp"
#include "tools/common/console.hpp"
#include "tools/common/exit_code.hpp"

namespace fatkernel::frontend {

RunContext open_run(const RunOptions& options) {
  RunContext context = describe_run(open_device(options.device), options.settings, commit);
  context.settings["partition"] = fmt::format("{}", fmt::join(options.partitions, ","));
  context.settings["plan"] = options.plan.filename().string();
  return context;
}

void attach_files(const RunOptions& options, const Mix& mix,
                  std::span<const Measurement> measurements, std::vector<File>& attached) {
  if (options.out.empty()) return;
  for (const Measurement& measurement : measurements) {
    const Row& row = measurement.row;
    if (measurement.trace && row.cache == measurements.front().row.cache) {
      std::ranges::move(trace_files(row, *measurement.trace, options.raw_traces),
                        std::back_inserter(attached));
      if (options.raw_traces && measurement.facts) {
        attached.push_back(
            {fmt::format("traces/{}.facts.json", stem_of(row)), format_facts(*measurement.facts)});
      }
    }
    if (measurement.plan) {
      attached.push_back(plan_file(row, mix, *measurement.plan, measurement.candidates));
    }
  }
}

ExitCode conclude(const Tables& tables, std::FILE* screen, const std::string& text,
                  const std::function<void()>& write) {
  clear_progress();
  print_or_go_on(screen, text);
  const ExitCode code = exit_code_of(tables);
  if (code == ExitCode::bad_input) {
    print_message("every row was skipped, so no files are written");
    return code;
  }
  try {
    write();
  } catch (const InputError& error) {
    if (code != ExitCode::wrong_result) throw;
    print_message(error.what());  // A wrong result is the greater news, and keeps its code.
  }
  return code;
}

}  // namespace fatkernel::frontend
