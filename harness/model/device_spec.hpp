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
};

}  // namespace fatkernel
