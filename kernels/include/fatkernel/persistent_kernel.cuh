// Runs tasks that depend on each other in one launch. Resident blocks drain a queue: each draws a
// ticket, waits for what that ticket's task needs, runs one block of it, and comes back for more.
//
//   fatkernel::TaskQueue<Scale, Sum> tasks;
//   const auto scaled = tasks.add(Scale{x, 2.0f}, 64, 256);  // body, grid, block
//   tasks.add(Sum{x, total}, 8, 256, {scaled});               // and the tasks to wait for
//   const fatkernel::PersistentKernel persistent(tasks);
//   persistent.launch(stream);
//
// It cannot deadlock, however few blocks fit and in whatever order they start. Tickets go out in
// the order of the tasks, and a task waits only for earlier ones. So whatever a block waits for is
// in the hands of a block that is already running.
//
// A body must not read another task's output through __ldg, a __restrict__ pointer or a texture:
// CUDA allows those only for data that stays the same throughout a launch. One that does should
// declare `static constexpr bool uses_read_only_cache = true`, which keeps it out of a queue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <fatkernel/detail/queue.hpp>
#include <fatkernel/fat_kernel.cuh>

namespace fatkernel {
namespace detail {

template <class B>
inline constexpr bool returns_before_barrier = false;
template <class B>
  requires requires { B::returns_before_barrier; }
inline constexpr bool returns_before_barrier<B> = B::returns_before_barrier;

template <class B>
inline constexpr bool uses_read_only_cache = false;
template <class B>
  requires requires { B::uses_read_only_cache; }
inline constexpr bool uses_read_only_cache<B> = B::uses_read_only_cache;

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
    const Wait wait = queue.waits[links.first_wait + i];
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

/// `before_wait(work)` is a chance to use the time that a block would spend waiting.
template <Body... Bodies, class BeforeWait>
__device__ __forceinline__ void drain_queue(const QueueView& queue, BeforeWait before_wait) {
  __shared__ Claim claim;
  do {
    if (threadIdx.x == 0) draw_ticket(queue, claim);
    __syncthreads();
    if (claim.empty || is_surplus(queue.table, claim.work)) return;
    run_assignment<Bodies...>(queue.table, claim.work, [&](std::uint32_t threads) {
      before_wait(claim.work);
      await_tasks(queue, claim, threads);
    });

    const std::uint32_t done = claim.counter;
    if (queue.resident) __syncthreads();
    // The last thread reports, so that the first can draw the next ticket meanwhile.
    if (done != 0 && (queue.resident ? threadIdx.x + 1 == blockDim.x : is_last_to_leave(claim))) {
      increment_release(queue.counters + done);
    }
  } while (queue.resident);
}

/// The loop needs a few registers beside a body's own.
template <Body... Bodies>
inline constexpr int looping_max_registers = std::max(fused_max_registers<Bodies...>, 40);

template <Body... Bodies>
__global__ void __maxnreg__(looping_max_registers<Bodies...>)
    queue_kernel(const __grid_constant__ QueueView queue) {
  drain_queue<Bodies...>(queue, [](Assignment /*work*/) {});
}

}  // namespace detail

/// Tasks, and which must wait for which. `Bodies` are the kinds of task it may hold.
template <class... Bodies>
class TaskQueue {
  static_assert(detail::require_bodies<Bodies...>());
  static_assert(
      !(detail::uses_read_only_cache<Bodies> || ...),
      "a body that uses the read-only cache may miss what earlier tasks of a launch wrote");

 public:
  /// As TaskList::add, and the task starts only when those in `after` have ended. Returns the
  /// task's number, for a later `after`. Tasks are handed out in the order added, so add those on
  /// the longest path first. Throws std::invalid_argument for a bad shape or number.
  template <class B>
    requires(std::same_as<B, Bodies> || ...)
  std::size_t add(const B& body, dim3 grid, dim3 block, const std::vector<std::size_t>& after = {},
                  std::size_t dynamic_shared_bytes = 0) {
    return queue_.add(detail::index_of<B, Bodies...>(), std::as_bytes(std::span(&body, 1)), grid,
                      block, detail::static_shared_bytes<B> + dynamic_shared_bytes, after);
  }

 private:
  template <class...>
  friend class PersistentKernel;
  detail::QueueBuilder queue_;
};

/// A task queue on the device. It must outlive its launches and any graph that captured one, and
/// its launches must not overlap each other, since they share its counters. Movable, not copyable.
///
/// Threads that wait for the next ticket would upset a barrier that others have yet to reach. So if
/// the tasks' blocks differ in size, or a body declares `static constexpr bool
/// returns_before_barrier = true`, blocks do not stay: there is one per ticket.
template <class... Bodies>
class PersistentKernel {
 public:
  /// Uploads the queue to the current device; allowed during stream capture. Throws
  /// std::invalid_argument if the fused block does not fit on an SM, and CudaError if CUDA fails.
  explicit PersistentKernel(const TaskQueue<Bodies...>& tasks)
      : launch_(detail::prepare_queue(
            reinterpret_cast<const void*>(&detail::queue_kernel<Bodies...>), tasks.queue_,
            {.resident = !(detail::returns_before_barrier<Bodies> || ...) &&
                         !tasks.queue_.table().block_sizes_differ()})) {}

  /// Queues one kernel launch and nothing else, so it can be captured. Throws CudaError.
  void launch(cudaStream_t stream = nullptr) const { launch_.queue(stream); }

 private:
  detail::Launch launch_;
};

}  // namespace fatkernel
