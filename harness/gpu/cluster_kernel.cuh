// Runs a ClusterSchedule. A cluster's blocks all start together and wait only for each other, so
// it cannot deadlock, and it needs neither tickets nor counters in memory.
#pragma once

#include <cstdint>

#include <fatkernel/persistent_kernel.cuh>

#include "harness/gpu/cluster_schedule.hpp"

namespace fatkernel {

/// Makes each thread's earlier writes visible to the whole cluster.
__device__ inline void cluster_barrier() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" : : : "memory");
#endif
}

template <Body... Bodies>
__global__ void __maxnreg__(detail::looping_max_registers<Bodies...>)
    cluster_kernel(const __grid_constant__ ClusterView view) {
  __shared__ Turn upcoming[2];  // Fetched a round ahead, and kept out of the bodies' registers.
  view.table.overlap.on_entry();
  Turn turn = view.turns[blockIdx.x];
  view.table.overlap.before_body();
  for (unsigned round = 0;; ++round) {
    const auto ready = [&](std::uint32_t /*threads*/) {
      if (threadIdx.x == 0) upcoming[round % 2] = view.turns[turn.next];
      if (turn.new_level) {
        cluster_barrier();
      } else {
        __syncthreads();  // The last body may still be using shared memory.
      }
    };
    if (turn.idle) {
      ready(0);
    } else {
      detail::run_assignment<Bodies...>(view.table, turn.work, ready);
    }
    if (turn.last) break;
    turn = upcoming[round % 2];
  }
  view.table.overlap.on_exit();
}

}  // namespace fatkernel
