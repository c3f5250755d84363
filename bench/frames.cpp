#include "bench/frames.hpp"

#include <algorithm>

#include "harness/model/statistics.hpp"

namespace fatkernel::bench {

std::vector<std::vector<double>> run_frames(std::span<const std::function<double()>> sources,
                                            std::size_t count) {
  constexpr std::size_t burst = 250;
  std::vector<std::vector<double>> latencies_us(sources.size());
  for (std::size_t done = 0; done < count; done += burst) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      sources[i]();  // The frame that follows another strategy's is no part of a steady loop.
      while (latencies_us[i].size() < std::min(count, done + burst)) {
        latencies_us[i].push_back(sources[i]());
      }
    }
  }
  return latencies_us;
}

std::map<std::string, double> frame_figures(const std::vector<double>& latencies_us,
                                            double deadline_us) {
  const auto late = [&](double latency_us) { return latency_us > deadline_us; };
  return {{"frames", latencies_us.size()},
          {"p50_us", quantile(latencies_us, 0.5)},
          {"p99_us", quantile(latencies_us, 0.99)},
          {"worst_us", std::ranges::max(latencies_us)},
          {"deadline_us", deadline_us},
          {"misses", std::ranges::count_if(latencies_us, late)}};
}

}  // namespace fatkernel::bench
