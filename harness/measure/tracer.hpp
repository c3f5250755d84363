#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "harness/measure/testbed.hpp"
#include "harness/model/plan.hpp"
#include "harness/model/trace.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

struct TracedRun {
  Trace trace;
  /// Empty if only one of the two forms could be timed behind the gate.
  std::optional<double> overhead_pct;
};

/// Runs plans of one mix with kernels that record each block's SM, start and end. Library calls
/// and copies leave no such records, but a mix with copies or with a graph's kernels that have no
/// PTX also gets a timeline of its steps.
class Tracer {
 public:
  Tracer(const MixMemory& memory, const DeviceCode& code, cudaStream_t stream,
         std::size_t sm_count);

  /// Verifies the traced form of `plan` and times it in the way that gave the `reported` times.
  /// Returns the trace of a typical run of that mode. Throws WrongResultError.
  [[nodiscard]] TracedRun trace(const Plan& plan, const Times& reported, Testbed& testbed,
                                const StoppingRule& stopping) const;

  /// Runs the tasks one by one, warm, and reads how long each took. Kernels get times from their
  /// blocks, and a graph's other kernels, copies and memsets from events.
  [[nodiscard]] std::vector<TaskTiming> time_tasks() const;

  /// The device memory that a tracer takes.
  static std::size_t scratch_bytes(const Mix& mix, const Plan& plan = {});

 private:
  void time_opaque_nodes(Plan serial, std::vector<TaskTiming>& timings) const;

  const MixMemory& memory_;
  const DeviceCode& code_;
  cudaStream_t stream_;
  std::size_t sm_count_;
};

/// A block of a coarsened launch leaves its start in its first turn's record, and its end in the
/// last one's. This gives each turn an equal share of that time.
void share_out_turns(const Mix& mix, const Plan& plan, std::span<BlockRecord> records);

/// Makes a trace from one record for each of `traced_blocks`, in task order. Throws
/// WrongResultError if a block left no record.
Trace read_records(const Mix& mix, std::span<const BlockRecord> records, std::size_t sm_count,
                   const Plan& plan = {});

}  // namespace fatkernel
