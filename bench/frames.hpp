// A real-time system cares for its slowest frames, not its median. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace fatkernel::bench {

struct FrameSettings {
  std::size_t count = 10'000;
  double deadline_us = 250;  ///< A quarter of the period of a 1 kHz control loop.
};

/// Runs `count` frames of each source, which returns a frame's latency. The sources take turns in
/// bursts, so that each runs as a steady loop and yet all meet the same disturbances.
std::vector<std::vector<double>> run_frames(std::span<const std::function<double()>> sources,
                                            std::size_t count);

/// The columns `frames`, `p50_us`, `p99_us`, `worst_us`, `deadline_us` and `misses`.
std::map<std::string, double> frame_figures(const std::vector<double>& latencies_us,
                                            double deadline_us);

}  // namespace fatkernel::bench
