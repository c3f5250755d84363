#include "bench/study_hooks.hpp"

#include <fmt/format.h>

#include "bench/overlap_baselines.hpp"
#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::bench {
namespace {

void follow_up(Round& round, const FollowUp& hook) {
  std::vector<Subject> subjects;
  std::vector<Measurement*> owners;
  for (const Round::Winner& winner : round.winners()) {
    if (winner.measurement->row.status != Status::ok) continue;
    subjects.push_back({winner.plan, winner.set_ups, winner.measurement->row});
    owners.push_back(winner.measurement);
  }
  if (subjects.empty()) return;
  const std::string action = "studying " + subjects.front().row.mix;
  try {
    const Doing doing(action);
    hook(round.context(), subjects);
    for (const Subject& subject : subjects) subject.set_ups.verify();
  } catch (const WrongResultError& error) {
    const std::string reason = fmt::format("in the study's own runs, {}", error.what());
    for (Measurement* owner : owners) owner->reject(Status::wrong, reason);
  } catch (const UnsupportedError& error) {
    for (Measurement* owner : owners) owner->reject(Status::skipped, error.what());
  } catch (const CudaError& error) {
    throw CudaError(error.code(), action);
  }
}

void measure_with_hooks(const StudySettings& settings, Round& round) {
  OverlapBaselines baselines(round.context());
  std::erase_if(round.winners(), [&](const Round::Winner& winner) {
    if (!settings.baselines_of) return false;
    try {
      baselines.add(settings.baselines_of(round.context().memory.mix(), winner.plan),
                    winner.measurement->row);
      return false;
    } catch (const WrongResultError& error) {
      winner.measurement->reject(Status::wrong, error.what());
      return true;
    }
  });
  const std::vector<std::vector<Samples>> series = round.time(baselines.sources());
  round.diagnose();
  baselines.report(series);
  if (settings.follow_up) follow_up(round, settings.follow_up);
}

}  // namespace

std::vector<Measurement> run_study(const std::string& name, const Mix& mix,
                                   std::span<const Strategy> strategies, const DeviceCode& code,
                                   const DeviceSpec& device, const StudySettings& settings) {
  return compare(name, mix, strategies, code, device, settings,
                 [&](Round& round) { measure_with_hooks(settings, round); });
}

}  // namespace fatkernel::bench
