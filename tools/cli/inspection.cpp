#include "tools/cli/inspection.hpp"

#include <map>
#include <tuple>
#include <utility>

#include "harness/plan/grouping.hpp"

namespace fatkernel::cli {
namespace {

InspectedKind inspect_kind(const TaskAnalysis& analysis, KindId id, const OwnKernel& own) {
  const Kind& kind = analysis.kinds()[id];
  const std::size_t dynamic_bytes = kind.alone.shared_bytes - kind.traits.static_shared_bytes;
  Footprint alone{own.resources.registers, kind.alone.threads,
                  own.resources.static_shared_bytes + dynamic_bytes};
  alone.occupancy =
      occupancy(analysis.problem.device, alone.registers, alone.threads, alone.shared_bytes);
  return {kind.kernel, kind.traits, alone,
          own.refusal.empty() ? refusal(analysis, {id}, Form::grid) : own.refusal};
}

void add_fat_launches(const TaskAnalysis& analysis, Inspection& inspection) {
  std::map<std::tuple<std::set<std::string>, std::size_t, std::size_t>, std::size_t> places;
  const std::vector<Plan> plans = plan_fat(analysis.problem);
  for (const Step& step : plans.front().steps) {
    if (!step.is_rewritable(analysis.problem.mix)) continue;
    ++inspection.launches;
    if (!step.fused()) continue;
    const Footprint footprint = analysis.footprint(step);
    std::set<std::string> kernels;
    for (const TaskId task : step.tasks) {
      InspectedKind& kind = inspection.kinds[analysis[task].kind];
      kernels.insert(kind.kernel);
      if (!kind.fused || footprint.occupancy < kind.fused->occupancy) kind.fused = footprint;
    }
    const auto [place, is_new] =
        places.try_emplace({kernels, footprint.threads, footprint.shared_bytes}, places.size());
    if (is_new) inspection.groups.push_back({std::move(kernels), footprint, step});
    FatGroup& group = inspection.groups[place->second];
    ++group.launches;
    group.tasks += step.tasks.size();
  }
}

}  // namespace

Inspection inspect(const Mix& mix, const DeviceSpec& device, const FusionCosts& costs,
                   const std::function<OwnKernel(const std::string& kernel)>& own_kernel) {
  Inspection inspection{device.name, find_dependencies(mix)};
  const Problem problem{mix, inspection.dependencies, device, costs};
  const TaskAnalysis analysis(problem);
  for (KindId id = 0; id < analysis.kinds().size(); ++id) {
    inspection.kinds.push_back(inspect_kind(analysis, id, own_kernel(analysis.kinds()[id].kernel)));
  }
  for (TaskId task = 0; task < analysis.size(); ++task) {
    inspection.kind_of.push_back(analysis[task].kind);
    if (analysis[task].is_kernel()) ++inspection.kinds[analysis[task].kind].tasks;
  }
  add_fat_launches(analysis, inspection);
  return inspection;
}

}  // namespace fatkernel::cli
