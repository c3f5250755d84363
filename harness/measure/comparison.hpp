// Plans, verifies, tunes, times and traces one mix under several strategies.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "harness/gpu/fuser.hpp"
#include "harness/measure/sampling.hpp"
#include "harness/model/result.hpp"
#include "harness/plan/strategy.hpp"

namespace fatkernel {

struct Settings {
  std::vector<Cache> caches = {Cache::warm};
  std::size_t max_streams = no_limit;
  std::size_t repetitions = 1;
  StoppingRule stopping{};
};

struct Measurement {
  Row row;                         ///< With the repetitions' samples pooled.
  std::vector<Times> repetitions;  ///< Empty unless the row is ok.
  std::optional<Trace> trace;
};

/// Returns one measurement per cache state and strategy, in that order. A strategy with a wrong
/// output gets the status `wrong` and no times. A mix that does not fit in the GPU's free memory is
/// `skipped`, with a note of how much it needs. Throws CudaError for a fault.
std::vector<Measurement> compare(const std::string& name, const Mix& mix,
                                 std::span<const Strategy> strategies, const Fuser& fuser,
                                 const DeviceSpec& device, const Settings& settings);

/// The device memory that `compare` needs, short of small tables and the allocator's rounding.
std::size_t required_bytes(const Mix& mix, const DeviceSpec& device, const Settings& settings);

}  // namespace fatkernel
