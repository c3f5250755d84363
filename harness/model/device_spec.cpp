#include "harness/model/device_spec.hpp"

#include <algorithm>

#include "harness/support/arithmetic.hpp"

namespace fatkernel {

std::size_t occupancy(const DeviceSpec& device, int registers, std::size_t threads,
                      std::size_t shared_bytes) {
  constexpr std::size_t warp_threads = 32;
  const std::size_t warps = divide_up(threads, warp_threads);
  // A thread gets registers in eights, and a warp takes all of its own from one quarter of the SM.
  const std::size_t warp_registers = divide_up(std::max(registers, 1), 8) * 8 * warp_threads;
  const std::size_t warps_with_registers = device.registers_per_sm / 4 / warp_registers * 4;
  const std::size_t block_bytes = divide_up(shared_bytes + device.reserved_shared_bytes, 128) * 128;
  return std::min({device.blocks_per_sm, device.threads_per_sm / warp_threads / warps,
                   warps_with_registers / warps,
                   device.shared_bytes_per_sm / std::max<std::size_t>(block_bytes, 1)});
}

DeviceSpec nominal_h100() {
  return {.name = "a nominal H100",
          .compute_capability = 90,
          .sm_count = 132,
          .shared_bytes_per_sm = std::size_t{228} << 10,
          .l2_bytes = std::size_t{50} << 20,
          .memory_bytes = std::size_t{80} << 30,
          .timer_step_ns = 32,
          .registers_per_sm = 65536,
          .threads_per_sm = 2048,
          .blocks_per_sm = 32,
          .reserved_shared_bytes = 1024,
          .clock_ghz = 1.98,
          .peak_tflop_per_s = 66.9,
          .peak_tb_per_s = 3.35,
          .launch_us = 3,
          .sm_groups = 15,
          .sms_per_group = 8};
}

}  // namespace fatkernel
