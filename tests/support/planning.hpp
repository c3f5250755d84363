// Planning with no GPU: a back end that exists only on paper, and an oracle for plans.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "bench/mix_builder.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel::test {

/// Fuses anything but the kernel `refused`, at the registers of the hungriest.
class FakeCosts : public FusionCosts {
 public:
  FakeCosts();
  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override;
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& names) const override;
  [[nodiscard]] bool overlaps_launches() const override { return overlaps; }

  std::map<std::string, KernelTraits> kernels;
  std::string refused;
  bool overlaps = true;
};

class PlanningTest : public testing::Test {
 protected:
  /// Of the mix as it is now. It is good until the next call.
  const Problem& problem();
  KernelLaunch& launch(TaskId task) { return std::get<KernelLaunch>(builder.mix.tasks[task].work); }

  /// Draws a mix, fusion costs, a device and options, with every sort of awkward task.
  void draw(unsigned seed);

  /// What is wrong with the plan, by the definitions and with none of the planner's code, or "".
  [[nodiscard]] std::string fault_in(const Plan& plan) const;

  bench::MixBuilder builder;
  FakeCosts costs;
  DeviceSpec device = nominal_h100();
  PlannerOptions planner;
  std::vector<TaskTiming> timings;

 private:
  [[nodiscard]] std::string fault_in_launch(const Step& step) const;

  Dependencies dependencies_;
  std::optional<Problem> problem_;
};

/// Each step's tasks.
std::vector<std::vector<TaskId>> groups(const Plan& plan);

}  // namespace fatkernel::test
