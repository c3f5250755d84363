#include "harness/model/floor.hpp"

#include <algorithm>
#include <iterator>
#include <vector>

#include "harness/model/range_map.hpp"

namespace fatkernel {
namespace {

constexpr double l1_bytes_per_clock = 128;  // Of one SM.
constexpr double l2_latency_clocks = 200;   // A task cannot end before one load has come back.

/// The bytes that must cross the memory bus. Data that several tasks use counts once.
double bus_bytes(const Mix& mix, const DeviceSpec& device, Cache cache) {
  struct Use {
    bool input = false;  // Read before any task writes it.
    bool written = false;
  };
  RangeMap<Use> uses(mix, {});
  double untouched = 0;  // A task may declare less than its ranges hold.
  for (const Task& task : mix.tasks) {
    double in_ranges = 0;
    for (const Operand& operand : task.operands) {
      in_ranges += static_cast<double>(mix.bytes_moved(operand));
      uses.update(operand.range, [&](Use& use) {
        use = {use.input || (operand.reads() && !use.written), use.written || operand.writes()};
      });
    }
    untouched += std::max(in_ranges - task.demand->bytes, 0.0);
  }
  double inputs = 0;
  double outputs = 0;
  for (BufferId buffer = 0; buffer < mix.buffers.size(); ++buffer) {
    const auto& pieces = uses.pieces(buffer);
    for (auto piece = pieces.begin(); std::next(piece) != pieces.end(); ++piece) {
      const auto bytes = static_cast<double>(
          mix.bytes({buffer, piece->first, std::next(piece)->first - piece->first}));
      if (piece->second.input) inputs += bytes;
      if (piece->second.written) outputs += bytes;
    }
  }
  // L2 may hold inputs at the start of a warm run, and outputs at the end of any run.
  const auto l2_bytes = static_cast<double>(device.l2_bytes);
  return std::max(inputs - (cache == Cache::warm ? l2_bytes : 0), 0.0) +
         std::max(outputs - l2_bytes, 0.0) - untouched;
}

/// One task with all the SMs that its blocks can use.
double least_us(const Task& task, const DeviceSpec& device) {
  const std::size_t blocks = task.launch() ? task.launch()->grid.volume() : device.sm_count;
  const auto sms = static_cast<double>(std::min(blocks, device.sm_count));
  const double clocks_per_us = device.clock_ghz * 1e3;
  const double share = sms / static_cast<double>(device.sm_count);
  return std::max({task.demand->flops / (device.peak_tflop_per_s * 1e6 * share),
                   task.demand->bytes / (l1_bytes_per_clock * sms * clocks_per_us),
                   l2_latency_clocks / clocks_per_us});
}

}  // namespace

std::optional<double> floor_us(const Mix& mix, const Dependencies& dependencies,
                               const DeviceSpec& device, Cache cache) {
  const auto declares = [](const Task& task) { return task.demand.has_value(); };
  if (mix.tasks.empty() || !std::ranges::all_of(mix.tasks, declares)) return std::nullopt;
  double flops = 0;
  std::vector<double> ends_us;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    double start_us = 0;
    for (const TaskId earlier : dependencies[id]) start_us = std::max(start_us, ends_us[earlier]);
    ends_us.push_back(start_us + least_us(mix.tasks[id], device));
    flops += mix.tasks[id].demand->flops;
  }
  return device.launch_us +
         std::max({bus_bytes(mix, device, cache) / (device.peak_tb_per_s * 1e6),
                   flops / (device.peak_tflop_per_s * 1e6), std::ranges::max(ends_us)});
}

}  // namespace fatkernel
