// Which SMs a partitioned plan gets, and whether it kept to them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "harness/model/device_spec.hpp"
#include "harness/model/plan.hpp"
#include "harness/model/trace.hpp"

namespace fatkernel {

/// One partition's part of the device's split.
struct SmShare {
  std::size_t groups = 0;
  bool leftover = false;  ///< Also the SMs that are in no group.

  friend bool operator==(const SmShare&, const SmShare&) = default;
};

/// Gives each partition at least the SMs it asks for. Throws InputError if there are too few.
std::vector<SmShare> share_out(std::span<const std::size_t> partition_sms,
                               const DeviceSpec& device);

/// The whole groups of SMs nearest to a share of the device: at least one, and not all. Requires
/// two groups or more.
std::size_t sms_for_share(const DeviceSpec& device, double share);

/// How many SMs each partition's blocks ran on. Throws WrongResultError if two partitions shared an
/// SM, or one used more than it was granted.
std::vector<std::size_t> check_disjoint(const Mix& mix, const Plan& plan, const Trace& trace,
                                        std::span<const std::size_t> granted_sms);

}  // namespace fatkernel
