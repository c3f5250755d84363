// The kernel behind PersistentKernel: how blocks draw tickets, wait and count themselves out.
// Not for users: any version may change or remove this file.
#pragma once

#include <algorithm>
#include <cstdint>

#include <fatkernel/detail/queue.hpp>
#include <fatkernel/fat_kernel.cuh>

namespace fatkernel::detail {

// Not cuda::atomic_ref: it addresses memory generically, so every update would wait for a reply.
__device__ inline std::uint32_t load_acquire(const Counter* counter) {
  unsigned long long value = 0;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(counter) : "memory");
  return static_cast<std::uint32_t>(value);
}

__device__ inline void increment_release(Counter* counter) {
  asm volatile("red.release.gpu.global.add.u64 [%0], 1;" : : "l"(counter) : "memory");
}

/// What a block's threads share about the ticket in hand.
struct Claim {
  Assignment work;
  std::uint32_t launch;        ///< How many launches came before this one.
  std::uint32_t counter;       ///< The task's, or 0.
  std::uint32_t threads_left;  ///< Of those that run the body.
  bool empty;                  ///< There is no work left.
};

__device__ inline void draw_ticket(const QueueView& queue, Claim& claim) {
  const unsigned long long drawn = atomicAdd(&queue.counters->value, 1);
  const auto ticket = static_cast<std::uint32_t>(drawn);
  // Each resident block draws one ticket too many. The very last sets up the next launch.
  const std::uint32_t tickets = queue.blocks + (queue.resident ? gridDim.x : 0);
  if (ticket + 1 == tickets) atomicAdd(&queue.counters->value, (1ULL << 32) - tickets);
  claim.launch = static_cast<std::uint32_t>(drawn >> 32);
  claim.empty = ticket >= queue.blocks;
  if (!claim.empty) claim.work = find_assignment(queue.table, ticket);
}

/// Returns when every block of the tasks before this one has ended, and its writes are visible.
__device__ inline void await_tasks(const QueueView& queue, Claim& claim, std::uint32_t threads) {
  const TaskLinks links = queue.links[claim.work.task()];
  for (std::uint32_t i = threadIdx.x; i < links.waits; i += threads) {
    const Prerequisite wait = queue.waits[links.first_wait + i];
    const std::uint32_t ended = (claim.launch + 1) * wait.blocks;  // Wraps as the counter does.
    while (load_acquire(queue.counters + wait.counter) != ended) {
    }
  }
  if (threadIdx.x == 0) {
    claim.counter = links.counter;
    claim.threads_left = threads;
  }

  __syncthreads();
}

/// True for one thread, once all have left the body. Unlike a barrier, it lets threads exit.
__device__ inline bool is_last_to_leave(Claim& claim) {
  const unsigned lanes = __activemask();
  __syncwarp(lanes);
  if (threadIdx.x % warpSize != __ffs(static_cast<int>(lanes)) - 1U) return false;
  const std::uint32_t leaving = __popc(lanes);
  __threadfence_block();
  const bool last = atomicSub(&claim.threads_left, leaving) == leaving;
  __threadfence_block();
  return last;
}

/// The loop needs a few registers beside a body's own.
template <Body... Bodies>
inline constexpr int looping_max_registers = std::max(fused_max_registers<Bodies...>, 40);

template <Body... Bodies>
__global__ void __maxnreg__(looping_max_registers<Bodies...>)
    queue_kernel(const __grid_constant__ QueueView queue) {
  __shared__ Claim claim;
  do {
    if (threadIdx.x == 0) draw_ticket(queue, claim);
    __syncthreads();
    if (claim.empty || is_surplus(queue.table, claim.work)) return;
    run_assignment<Bodies...>(queue.table, claim.work,
                              [&](std::uint32_t threads) { await_tasks(queue, claim, threads); });

    const std::uint32_t done = claim.counter;
    if (queue.resident) __syncthreads();
    // The last thread reports, so that the first can draw the next ticket meanwhile.
    if (done != 0 && (queue.resident ? threadIdx.x + 1 == blockDim.x : is_last_to_leave(claim))) {
      increment_release(queue.counters + done);
    }
  } while (queue.resident);
}

}  // namespace fatkernel::detail
