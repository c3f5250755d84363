// How far a plan had got at each sampled instant.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "harness/diagnose/samples.hpp"

namespace fatkernel {

struct Progress {
  std::size_t running = 0;  ///< Launches.
  double latest_start_us = 0;
  /// Of the tasks whose blocks have all started, the one that will end last.
  std::optional<TaskId> outlasting{};
  /// It runs, and has more blocks than fit at once.
  std::optional<StepId> backlog{};
  /// The plan has let it go, and it has yet to get its SMs. Of several, the first to be let go.
  std::optional<StepId> waiting{};
  /// One of its tasks has its inputs, and the plan holds it back.
  std::optional<StepId> held{};
  bool awaits_input = false;    ///< Some task does.
  bool has_turns_left = false;  ///< Some launch whose blocks loop does.
  bool copying = false;
  bool unseen = false;  ///< Work that leaves no trace may be running.
};

/// One for each sample. A wait or a copy is left out if it does not matter, because a task that is
/// running would outlast it and all that follows.
std::vector<Progress> find_progress(const RunFacts& facts, const Schedule& schedule,
                                    std::span<const SmSample> samples);

}  // namespace fatkernel
