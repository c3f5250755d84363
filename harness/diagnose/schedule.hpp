// When each task and step of a traced run could have started, and when it did.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/diagnose/run_facts.hpp"

namespace fatkernel {

/// Times are microseconds from the start of the trace.
struct Span {
  double ready_us = 0;  ///< For a task, when its inputs were. For a step, when the plan let it go.
  double start_us = 0;
  double last_start_us = 0;  ///< Of its last block.
  double end_us = 0;
  std::size_t blocks = 0;
  /// If not, the span is only the bounds that the steps around it set.
  bool seen = true;

  [[nodiscard]] double length_us() const { return end_us - start_us; }
};

struct Schedule {
  /// The trace must be of the run that the facts describe, and outlive this.
  Schedule(const RunFacts& facts, const Trace& trace);

  [[nodiscard]] double us_of(std::uint64_t block_ns) const {
    return shift_us_ + (static_cast<double>(block_ns) / 1000);
  }

  std::vector<Span> tasks;
  std::vector<Span> steps;
  std::vector<StepId> step_of;
  std::vector<const TracedTask*> traced;  ///< By task. Null unless it is a kernel.
  double end_us = 0;
  std::size_t lanes = 0;  ///< Streams, or branches of the graph.

 private:
  void bound_unseen_steps(const RunFacts& facts);

  double shift_us_;
};

}  // namespace fatkernel
