// A DeviceSpec as JSON, in every stored file that holds one.
#pragma once

#include <nlohmann/json.hpp>

#include "harness/model/device_spec.hpp"

namespace fatkernel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceSpec, name, compute_capability, sm_count,
                                   shared_bytes_per_sm, l2_bytes, memory_bytes, timer_step_ns,
                                   registers_per_sm, threads_per_sm, blocks_per_sm,
                                   reserved_shared_bytes, clock_ghz, peak_tflop_per_s,
                                   peak_tb_per_s, launch_us, sm_groups, sms_per_group)

}  // namespace fatkernel
