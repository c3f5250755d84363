#include <fmt/core.h>

#include "harness/plan/lower.hpp"
#include "tools/cli/device.hpp"
#include "tools/cli/inspection.hpp"
#include "tools/cli/verbs.hpp"

namespace fatkernel::cli {

ExitCode execute(const CheckCommand& command) {
  const Params params = parse_settings(command.mix.settings);
  const LoadedMix loaded(command.mix.file, params, planning_device(command.device));
  const PtxProgram& program = loaded.program;
  const Inspection inspection =
      inspect(loaded.file.mix, loaded.device, program, [&](const std::string& kernel) {
        return OwnKernel{program.resources(kernel), program.refusal(kernel)};
      });
  for (const FatGroup& group : inspection.groups) {
    (void)lower(loaded.file.mix, {"", {group.first}}, program);  // It must assemble.
  }
  fmt::print("{}", command.json ? format_inspection_json(loaded.file, inspection)
                                : format_inspection(loaded.file, inspection));
  return ExitCode::success;
}

}  // namespace fatkernel::cli
