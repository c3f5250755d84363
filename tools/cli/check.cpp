#include <fmt/core.h>

#include "tools/cli/device.hpp"
#include "tools/cli/inspection.hpp"
#include "tools/cli/verbs.hpp"

namespace fatkernel::cli {
namespace {

/// Splices and assembles it, with no addresses among its arguments.
void require_builds(const LoadedMix& loaded, const Step& step) {
  std::vector<BoundLaunch> tasks;
  tasks.reserve(step.tasks.size());
  for (const TaskId id : step.tasks) {
    const auto& launch = std::get<KernelLaunch>(loaded.file.mix.tasks[id].work);
    tasks.push_back({&launch, launch.arguments, nullptr});
  }
  (void)loaded.program.fused(tasks, step, {}, {});
}

}  // namespace

ExitCode execute(const CheckCommand& command) {
  const Params params = parse_settings(command.mix.settings);
  const LoadedMix loaded(command.mix.file, params, planning_device(command.device));
  const PtxProgram& program = loaded.program;
  const Inspection inspection =
      inspect(loaded.file.mix, loaded.device, program, [&](const std::string& kernel) {
        return OwnKernel{program.resources(kernel), program.refusal(kernel)};
      });
  for (const FatGroup& group : inspection.groups) require_builds(loaded, group.first);
  fmt::print("{}", command.json ? format_inspection_json(loaded.file, inspection)
                                : format_inspection(loaded.file, inspection));
  return ExitCode::success;
}

}  // namespace fatkernel::cli
