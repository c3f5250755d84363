// Families of mixes that show where the winner changes.
#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/core.h>

#include "bench/experiment.hpp"

namespace fatkernel::bench {
namespace {

Experiment point(const char* sweep, const std::string& params, decltype(Experiment::build) build) {
  std::string path = params;
  std::ranges::replace(path, ' ', '/');
  return {.prefix = fmt::format("sweep/{}/{}", sweep, path),
          .table = "sweeps",
          .mix = sweep,
          .params = params,
          .build = std::move(build),
          .strategies = strategies_named({"serial", "streams", "graph", "fat", "auto"})};
}

/// The swarm, at any length.
Experiment task_count(std::size_t tasks) {
  return point("task_count", fmt::format("tasks={}", tasks),
               [tasks](MixBuilder& builder, const DeviceSpec&) { add_swarm(builder, tasks); });
}

/// Twelve vector tasks of one size, three of each kind.
Experiment task_size(std::size_t size) {
  return point("task_size", fmt::format("size={}", size),
               [size](MixBuilder& builder, const DeviceSpec&) {
                 for (int round = 0; round < 3; ++round) {
                   builder.bias_add(size);
                   builder.triad(size);
                   builder.saxpy(size);
                   builder.dot(size);
                 }
               });
}

/// A task of 200 us and one `ratio` times shorter, each on its share of the SMs. A block takes over
/// half an SM's shared memory, so no two blocks can share an SM.
Experiment two_spins(int long_pct, int short_pct, int ratio) {
  return point("two_spins",
               fmt::format("long_pct={} short_pct={} ratio={}", long_pct, short_pct, ratio),
               [=](MixBuilder& builder, const DeviceSpec& device) {
                 constexpr std::chrono::nanoseconds longer = std::chrono::microseconds(200);
                 const std::size_t shared_bytes = over_half_an_sm(device);
                 const auto blocks = [&](int pct) {
                   return std::max<std::size_t>(device.sm_count * pct / 100, 1);
                 };
                 builder.spin(blocks(long_pct), longer, shared_bytes);
                 builder.spin(blocks(short_pct), longer / ratio, shared_bytes);
               });
}

}  // namespace

std::vector<Experiment> sweep_experiments() {
  std::vector<Experiment> points;
  for (std::size_t tasks = 1; tasks <= 512; tasks *= 2) points.push_back(task_count(tasks));
  for (std::size_t size = 1 << 12; size <= 1 << 24; size *= 4) points.push_back(task_size(size));
  for (const auto& [long_pct, short_pct] : {std::pair(50, 50), {25, 75}, {75, 75}, {100, 100}}) {
    for (const int ratio : {1, 2, 4, 8}) points.push_back(two_spins(long_pct, short_pct, ratio));
  }
  return points;
}

}  // namespace fatkernel::bench
