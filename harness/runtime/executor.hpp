#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "harness/model/plan.hpp"
#include "harness/runtime/fuser.hpp"
#include "harness/runtime/mix_memory.hpp"

namespace fatkernel {

/// Everything that it queues starts after the work already on the stream, and later work there
/// waits for all of it. Its runs must not overlap each other.
struct ReadyPlan {
  Enqueue queue;
  std::vector<std::size_t> granted_sms{};  ///< Of each partition.
  bool blocks_host = false;                ///< Then it cannot be queued behind a gate.

  void operator()(cudaStream_t stream) const { queue(stream); }
};

/// Recorded around a step: once it has no more to wait for, and when it has ended. Null for
/// neither.
struct StepEvents {
  cudaEvent_t ready = nullptr;
  cudaEvent_t end = nullptr;
};

/// Makes a plan ready to run on `memory`, which must outlive the result. `records` is empty, or for
/// a traced run has the address of each task's first BlockRecord. `events` is empty or has one per
/// step. Under GraphLaunchesOnly, every plan is replayed as a graph.
ReadyPlan prepare(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                  std::span<BlockRecord* const> records = {},
                  std::span<const StepEvents> events = {});

struct CapturedPlan {
  std::vector<Enqueue> work;  ///< Owns the tables that the graph's kernels read.
  Graph graph;
};

/// The graph that `prepare` would replay for a plan that is `as_graph`. It launches nothing.
CapturedPlan capture(const Plan& plan, const MixMemory& memory, const Fuser& fuser);

/// Replays a graph that someone else made. It need not outlive the result.
ReadyPlan replay(cudaGraph_t graph, unsigned long long flags = 0);

}  // namespace fatkernel
