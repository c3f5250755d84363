#pragma once

#include <optional>

#include "harness/model/dependencies.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/mix.hpp"
#include "harness/model/result.hpp"

namespace fatkernel {

/// A modelled time that no way of running the mix can beat: one launch, plus the greatest of what
/// its memory traffic, its arithmetic and its critical path take at the device's peak rates. Empty
/// unless every task declares its Demand.
std::optional<double> floor_us(const Mix& mix, const Dependencies& dependencies,
                               const DeviceSpec& device, Cache cache);

}  // namespace fatkernel
