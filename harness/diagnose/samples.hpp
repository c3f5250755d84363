// What was on the SMs at instants spread evenly over a traced run.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "harness/diagnose/schedule.hpp"

namespace fatkernel {

/// Shares of an SM's resources, from 0 to 1.
struct Load {
  double block_slots = 0;
  double threads = 0;
  double registers = 0;
  double shared_memory = 0;

  [[nodiscard]] double greatest() const;
  void add(const Load& other, double times = 1);
};

/// What one block takes.
Load load_of(const BlockResources& resources, const DeviceSpec& device);

struct BusySm {
  Load load{};
  TaskId task = 0;         ///< One of those on it.
  bool is_shared = false;  ///< Between launches.

  [[nodiscard]] bool has_room(const Load& block) const;
};

struct SmSample {
  double us = 0;
  std::vector<BusySm> sms{};
  Load mean{};  ///< Over all the device's SMs.
  /// The task whose blocks take the most room. Nothing if no block runs.
  std::optional<TaskId> largest{};
  // Shares of the device's peaks, around this instant.
  double bus_share = 0;
  double arithmetic_share = 0;
};

/// Requires a schedule that has a length.
std::vector<SmSample> sample_sms(const RunFacts& facts, const Schedule& schedule);

}  // namespace fatkernel
