#pragma once

#include <span>
#include <vector>

#include "harness/gpu/executor.hpp"
#include "harness/model/timeline.hpp"

namespace fatkernel {

/// Reads when each step of a traced run took place: a kernel from its blocks' records, and anything
/// else from two events around it. The arguments must outlive it.
class StepClock {
 public:
  StepClock(const Mix& mix, const Plan& plan);

  /// For `prepare`.
  [[nodiscard]] std::span<const StepEvents> events() const { return step_events_; }

  /// Queues the start of a run.
  void start(cudaStream_t stream) const;

  /// After a run has ended. `records` has one per block, in task order.
  [[nodiscard]] Timeline read(std::span<const BlockRecord> records, cudaStream_t stream) const;

 private:
  [[nodiscard]] std::uint64_t ns_until(cudaEvent_t event) const;

  const Mix& mix_;
  const Plan& plan_;
  // Events and blocks read different clocks. These two readings of one moment tie them together,
  // to within the microsecond or two that the end of a kernel takes to reach an event.
  DeviceMemory start_ns_ = allocate(sizeof(std::uint64_t));
  Event start_ = make_event(cudaEventDefault);
  std::vector<Event> owned_events_;
  std::vector<StepEvents> step_events_;
};

}  // namespace fatkernel
