// Runs many different tasks in one launch. Each block looks up its task from blockIdx and runs
// that task's body (see body.cuh) as if it had been launched alone:
//
//   fatkernel::TaskList<Scale, Sum> tasks;
//   tasks.add(Scale{x, 2.0f}, 64, 256);             // body, grid, block
//   tasks.add(Sum{y, total}, {8, 2}, {32, 4}, 512);  // and dynamic shared bytes
//   const fatkernel::FatKernel fat(tasks);
//   fat.launch(stream);
//
// The tasks run in any order and at the same time, so none may write what another reads or writes.
// Every block gets the threads, registers and shared memory of the task that needs most.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <fatkernel/body.cuh>
#include <fatkernel/detail/fused_launch.hpp>
#include <fatkernel/detail/lookup.hpp>
#include <fatkernel/detail/table.hpp>
#include <fatkernel/dispatch.hpp>
#include <fatkernel/error.hpp>

namespace fatkernel {
namespace detail {

/// Calls `ready(threads)` between loading the task and running it, so that the loads are done by
/// the time that a wait in there is over.
template <Body B, class Ready>
__device__ __forceinline__ void run_task(const TaskShape* record, std::uint32_t block,
                                         Ready ready) {
  const TaskShape shape = *record;
  // A small body is loaded into registers once. A large one stays where it is, or each thread would
  // get a copy of its arrays.
  using Loaded = std::conditional_t<sizeof(B) <= 64, const B, const B&>;
  Loaded body = *reinterpret_cast<const B*>(record + 1);
  const dim3 block_dim(shape.block_x, shape.block_y, shape.block_z);
  const dim3 grid_dim(shape.grid_x, shape.grid_y, shape.grid_z);
  const uint3 thread_idx = detail::unflatten(threadIdx.x, block_dim);
  const uint3 block_idx = detail::unflatten(block, grid_dim);
  ready(shape.threads);
  detail::run_body(body, thread_idx, block_idx, block_dim, grid_dim);
}

/// Such a thread must exit. __syncthreads does not wait for threads that have.
__device__ inline bool is_surplus(const TableView& table, Assignment work) {
  return table.block_sizes_differ && threadIdx.x >= table.record(work.task())->threads;
}

/// `if (work.body() == 0) run_task<First>(...); else if (work.body() == 1) ...`, as a fold.
template <Body... Bodies, class Ready>
__device__ __forceinline__ void run_assignment(const TableView& table, Assignment work,
                                               Ready ready) {
  const TaskShape* record = table.record(work.task());
  std::uint32_t body = 0;
  (void)((work.body() == body++ && (run_task<Bodies>(record, work.block, ready), true)) || ...);
}

template <Body... Bodies>
inline constexpr int fused_max_registers = std::max({max_registers<Bodies>...});

template <Body... Bodies>
__global__ void __maxnreg__(fused_max_registers<Bodies...>)
    fat_kernel(const __grid_constant__ TableView table) {
  const Assignment work = find_assignment(table, blockIdx.x);
  if (is_surplus(table, work)) return;
  run_assignment<Bodies...>(table, work, [](std::uint32_t /*threads*/) {});
}

template <class... Bodies>
constexpr bool require_bodies() {
  static_assert(sizeof...(Bodies) >= 1 && sizeof...(Bodies) <= max_bodies,
                "one launch takes 1 to 256 body types");
  return (require_body<Bodies>() && ...);
}

template <class B, class... Bodies>
constexpr std::uint32_t index_of() {
  constexpr bool matches[] = {std::same_as<B, Bodies>...};
  return static_cast<std::uint32_t>(std::ranges::find(matches, true) - matches);
}

}  // namespace detail

/// The tasks of one fat launch. `Bodies` are the kinds of task it may hold, each any number of
/// times. Tasks get their blocks in the order added, and the GPU tends to start low blocks first,
/// so add long-running blocks first. It is plain host data that makes no CUDA call, and may be
/// copied.
template <class... Bodies>
class TaskList {
  static_assert(detail::require_bodies<Bodies...>());

 public:
  /// Adds a copy of `body` with its own grid, block and dynamic shared memory. A grid with a zero
  /// runs nothing. Throws std::invalid_argument for a shape that CUDA could not launch alone, and
  /// then adds nothing.
  template <class B>
    requires(std::same_as<B, Bodies> || ...)
  void add(const B& body, dim3 grid, dim3 block, std::size_t dynamic_shared_bytes = 0) {
    table_.add(detail::index_of<B, Bodies...>(), std::as_bytes(std::span(&body, 1)), grid, block,
               detail::static_shared_bytes<B> + dynamic_shared_bytes);
  }

 private:
  template <class...>
  friend class FatKernel;
  detail::TableBuilder table_;
};

/// A task list on the device, ready to launch any number of times. It owns the dispatch table, so
/// it must outlive its launches and any graph that captured one. Movable, not copyable.
/// Destroying it waits for the device.
template <class... Bodies>
class FatKernel {
 public:
  /// Uploads a copy of the tasks to the current device; allowed during stream capture. Throws
  /// std::invalid_argument if the fused block does not fit on an SM, and CudaError if CUDA fails.
  explicit FatKernel(const TaskList<Bodies...>& tasks, Dispatch dispatch = Dispatch::automatic)
      : launch_(detail::prepare_fat(reinterpret_cast<const void*>(&detail::fat_kernel<Bodies...>),
                                    tasks.table_, dispatch)) {}

  /// Queues one kernel launch and nothing else, so it can be captured; with no blocks to run, it
  /// queues nothing. Its device must be the current one. Throws CudaError.
  void launch(cudaStream_t stream = nullptr) const { launch_.queue(stream); }

 private:
  detail::Launch launch_;
};

}  // namespace fatkernel
