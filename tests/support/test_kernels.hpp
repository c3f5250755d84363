// Kernels that misbehave, or behave unusually, for testing the harness.
#pragma once

#include <cstdint>

#include "harness/model/mix.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel::test {

enum class Quirk : std::uint8_t {
  none,          ///< 256 threads write their indices.
  early_return,  ///< 96 threads, of which 56 return before a barrier; the rest reverse 40 values.
  nondeterministic,  ///< Writes the clock.
  fault,             ///< Writes to an address that is not mapped.
};

/// Knows `quirky`, and `cached_copy`, which reads through __ldg.
const DeviceCode& quirky_code();

/// Adds a task of 4 blocks with an output of its own, and a CPU reference where there can be one.
void add_quirky_task(Mix& mix, Quirk quirk);

}  // namespace fatkernel::test
