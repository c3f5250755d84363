#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace fatkernel {

/// What mixes, strategies and metrics need to know about a GPU.
struct DeviceSpec {
  std::string name;
  int compute_capability = 0;  ///< 90 for sm_90.
  std::size_t sm_count = 0;
  std::size_t shared_bytes_per_sm = 0;
  std::size_t l2_bytes = 0;
  std::size_t memory_bytes = 0;
  std::uint64_t timer_step_ns = 0;  ///< The measured resolution of the clock that traces use.

  std::size_t registers_per_sm = 0;
  std::size_t threads_per_sm = 0;
  std::size_t blocks_per_sm = 0;
  std::size_t reserved_shared_bytes = 0;  ///< What the system adds to each block's own.

  // The most that the hardware allows, at its highest clocks.
  double clock_ghz = 0;
  double peak_tflop_per_s = 0;  ///< In fp32.
  double peak_tb_per_s = 0;
  double launch_us = 0;  ///< Measured: an empty kernel between two events.

  /// Green contexts share out this many groups of SMs, and any SMs left over. 0 if there are none.
  std::size_t sm_groups = 0;
  std::size_t sms_per_group = 0;
};

/// How many blocks of a kernel fit on one SM at once. 0 means that it cannot be launched.
std::size_t occupancy(const DeviceSpec& device, int registers, std::size_t threads,
                      std::size_t shared_bytes);

/// An H100 SXM, for planning where there is no GPU.
DeviceSpec nominal_h100();

}  // namespace fatkernel
