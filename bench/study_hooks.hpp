// How a study measures more than a row's usual figures, on plans that are verified and timed.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "bench/frames.hpp"
#include "harness/measure/autotuner.hpp"

namespace fatkernel::bench {

/// A strategy that has times, and the plan that it was timed with.
struct Subject {
  const Plan& plan;
  const Testbed::SetUps& set_ups;
  Row& row;
};

/// Adds to the rows' extras. Each plan is verified again afterwards, and whatever else this runs it
/// must verify itself. A WrongResultError makes all the rows wrong, and an UnsupportedError skips
/// them.
using FollowUp =
    std::function<void(const MeasurementContext& context, std::span<const Subject> subjects)>;

struct StudySettings : Settings {
  /// If set, it gives for each plan that is timed one whose OverlapBaselines are timed with it.
  std::function<Plan(const Mix&, const Plan&)> baselines_of{};
  FollowUp follow_up{};
  FrameSettings frames{};
  std::vector<int> devices{};
};

/// `compare`, with the settings' hooks.
std::vector<Measurement> run_study(const std::string& name, const Mix& mix,
                                   std::span<const Strategy> strategies, const DeviceCode& code,
                                   const DeviceSpec& device, const StudySettings& settings);

}  // namespace fatkernel::bench
