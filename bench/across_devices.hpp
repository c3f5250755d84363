// Verifies and times ways for the host to drive several GPUs through one mix.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "bench/builtin_code.hpp"
#include "harness/measure/comparison.hpp"

namespace fatkernel::bench {

/// One device's share of a mix.
struct DeviceWork {
  int device;
  cudaStream_t stream;
  /// Independent of each other. They must be queued in order, while the device is current.
  std::vector<Enqueue> parts;
};

struct Driver {
  std::string name;
  std::vector<int> devices;  ///< One may be listed more than once.
  /// Queues every part, and returns when all have ended.
  std::function<void(std::span<const DeviceWork>)> run;
  /// Optional: throws UnsupportedError if the host cannot drive this many shares so.
  std::function<void(std::size_t shares)> require{};
};

/// Returns a measurement per driver, in the first of the settings' cache states. Each share is
/// verified on its own device. Events cannot span devices, so for `gpu_us` each share's own
/// ungated time counts from when the host began to queue it. Nothing is traced.
std::vector<Measurement> compare_drivers(const std::string& name, const Mix& mix,
                                         std::span<const Driver> drivers, FindCode code,
                                         const Settings& settings);

}  // namespace fatkernel::bench
