// Runs tasks that depend on each other in one persistent kernel. Each of its blocks takes an item
// from an atomic work queue, waits for what that item's task needs, runs one block of the task, and
// comes back for more.
//
//   fatkernel::TaskQueue<Scale, Sum> tasks;
//   const auto scaled = tasks.add(Scale{x, 2.0f}, 64, 256);  // body, grid, block
//   tasks.add(Sum{x, total}, 8, 256, {scaled});               // and the tasks to wait for
//   const fatkernel::PersistentKernel persistent(tasks);
//   persistent.launch(stream);
//
// It cannot deadlock, however few blocks fit and in whatever order they start. Items go out in
// the order of the tasks, and a task waits only for earlier ones. So whatever a block waits for is
// in the hands of a block that is already running.
//
// A body must not read another task's output through __ldg, a __restrict__ pointer or a texture:
// CUDA allows those only for data that stays the same throughout a launch. One that does should
// declare `static constexpr bool uses_read_only_cache = true`, which keeps it out of a queue.
#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include <fatkernel/detail/queue.hpp>
#include <fatkernel/detail/queue_kernel.cuh>
#include <fatkernel/fat_kernel.cuh>

namespace fatkernel {

/// Tasks, and which must wait for which. `Bodies` are the kinds of task it may hold. It is plain
/// host data that makes no CUDA call, and may be copied.
template <class... Bodies>
class TaskQueue {
  static_assert(detail::require_bodies<Bodies...>());
  static_assert(
      !(detail::uses_read_only_cache<Bodies> || ...),
      "a body that uses the read-only cache may miss what earlier tasks of a launch wrote");

 public:
  /// As TaskList::add, and the task starts only when those in `after` have ended. Returns the
  /// task's number, counted from 0, for a later `after`. Tasks are handed out in the order added,
  /// so add those on the longest path first. Throws std::invalid_argument for a bad shape or
  /// number, and then adds nothing.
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
/// Destroying it waits for the device.
///
/// Threads that wait for the next item would upset a barrier that others have yet to reach. So if
/// the tasks' blocks differ in size, or a body declares `static constexpr bool
/// returns_before_barrier = true`, blocks do not persist: there is one per item.
template <class... Bodies>
class PersistentKernel {
 public:
  /// Uploads a copy of the queue to the current device; allowed during stream capture. Throws
  /// std::invalid_argument if the fused block does not fit on an SM, and CudaError if CUDA fails.
  explicit PersistentKernel(const TaskQueue<Bodies...>& tasks)
      : launch_(detail::prepare_queue(
            reinterpret_cast<const void*>(&detail::queue_kernel<Bodies...>), tasks.queue_,
            !(detail::returns_before_barrier<Bodies> || ...) &&
                !tasks.queue_.table().block_sizes_differ())) {}

  /// Queues one kernel launch and nothing else, so it can be captured; with no blocks to run, it
  /// queues nothing. Its device must be the current one. Throws CudaError.
  void launch(cudaStream_t stream = nullptr) const { launch_.queue(stream); }

 private:
  detail::Launch launch_;
};

}  // namespace fatkernel
