#include "harness/model/partitions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "harness/model/errors.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {

using std::to_string;

std::vector<SmShare> share_out(std::span<const std::size_t> partition_sms,
                               const DeviceSpec& device) {
  if (partition_sms.empty()) return {};
  if (device.sm_groups == 0) throw InputError("this driver has no green contexts");
  std::vector<SmShare> shares;
  std::size_t groups_left = device.sm_groups;
  std::size_t sms_left = device.sm_count;
  for (const std::size_t sms : partition_sms) {
    const bool last = shares.size() + 1 == partition_sms.size();
    const std::size_t offered = last ? sms_left : groups_left * device.sms_per_group;
    if (sms == 0 || sms > offered) {
      throw InputError("partition " + to_string(shares.size()) + " asks for " + to_string(sms) +
                       " SMs, and " + to_string(offered) + " are left; this GPU has " +
                       to_string(device.sm_count) + " and grants them in groups of " +
                       to_string(device.sms_per_group));
    }
    const std::size_t groups = divide_up(sms, device.sms_per_group);
    shares.push_back(groups <= groups_left ? SmShare{groups} : SmShare{groups_left, true});
    groups_left -= shares.back().groups;
    sms_left -= shares.back().groups * device.sms_per_group;
  }
  return shares;
}

std::size_t sms_for_share(const DeviceSpec& device, double share) {
  const double groups =
      share * static_cast<double>(device.sm_count) / static_cast<double>(device.sms_per_group);
  const auto most = static_cast<double>(device.sm_groups - 1);
  return static_cast<std::size_t>(std::clamp(std::round(groups), 1.0, most)) * device.sms_per_group;
}

std::vector<std::size_t> check_disjoint(const Mix& mix, const Plan& plan, const Trace& trace,
                                        std::span<const std::size_t> granted_sms) {
  std::vector<std::optional<std::size_t>> partition_of(mix.tasks.size());
  for (const Step& step : plan.steps) {
    for (const TaskId task : step.tasks) partition_of[task] = step.partition;
  }
  std::map<std::size_t, std::size_t> owner_of;
  std::vector<std::size_t> used(plan.partition_sms.size());
  auto traced = trace.tasks.begin();  // Library calls are not in the trace.
  for (TaskId task = 0; task < mix.tasks.size(); ++task) {
    if (mix.tasks[task].rewritable() == nullptr) continue;
    const std::vector<Interval>& blocks = (traced++)->blocks;
    if (!partition_of[task]) continue;
    const std::size_t partition = *partition_of[task];
    for (const Interval& block : blocks) {
      const auto [owner, is_new] = owner_of.try_emplace(block.sm, partition);
      if (owner->second != partition) {
        throw WrongResultError("partitions " + to_string(owner->second) + " and " +
                               to_string(partition) + " both ran on SM " + to_string(block.sm));
      }
      if (is_new && ++used[partition] > granted_sms[partition]) {
        throw WrongResultError("partition " + to_string(partition) + " ran on more than its " +
                               to_string(granted_sms[partition]) + " SMs");
      }
    }
  }
  return used;
}

}  // namespace fatkernel
