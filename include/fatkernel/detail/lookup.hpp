// The dispatch table as a block sees it, and the ways to find a task in it. These functions
// also compile for the host, where they are tested.
// Not for users: any version may change or remove this file.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include <fatkernel/dispatch.hpp>

namespace fatkernel::detail {

/// Of task records, bodies and shared memory: the widest load.
inline constexpr std::size_t alignment = 16;
inline constexpr std::uint32_t max_bodies = 1U << 8;
inline constexpr std::uint32_t max_runs = 6;
inline constexpr std::uint32_t max_tasks = 1U << 24;

constexpr std::size_t align_up(std::size_t bytes) {
  return (bytes + alignment - 1) / alignment * alignment;
}

/// The head of a task's record, one load wide. The body's bytes follow it.
struct alignas(alignment) TaskShape {
  std::uint32_t grid_x;
  std::uint16_t grid_y, grid_z;
  std::uint16_t block_x, block_y, block_z;
  std::uint16_t threads;
};

/// What one block of the fat launch runs. It names the body, so that a block branches to the right
/// code without first waiting for the task's record.
struct alignas(8) Assignment {
  std::uint32_t task_and_body;  ///< task * max_bodies + body. Bit-fields compile to slower code.
  std::uint32_t block;          ///< Counted within the task, x fastest.

  [[nodiscard]] __host__ __device__ std::uint32_t task() const {
    return task_and_body / max_bodies;
  }
  [[nodiscard]] __host__ __device__ std::uint32_t body() const {
    return task_and_body % max_bodies;
  }
};

/// A task's blocks in the fat launch. Ranges are contiguous and none is empty.
struct alignas(alignment) BlockRange {
  std::uint32_t begin, end;
  std::uint32_t task_and_body;
  std::uint32_t unused = 0;  ///< Padding would put stray bytes in the table.

  [[nodiscard]] __host__ __device__ Assignment assign(std::uint32_t block) const {
    return {task_and_body, block - begin};
  }
};

/// Neighbouring tasks that have the same body and the same number of blocks.
struct Run {
  std::uint32_t end;            ///< Of its blocks in the fat launch.
  std::uint32_t task_and_body;  ///< Of its first task.
  std::uint32_t task_blocks;
  std::uint32_t reciprocal;  ///< (2^32 - 1) / task_blocks

  /// `block` counts from the run's first.
  [[nodiscard]] __host__ __device__ Assignment assign(std::uint32_t block) const {
    auto task = static_cast<std::uint32_t>((std::uint64_t{block} * reciprocal) >> 32);
    if (block - (task * task_blocks) >= task_blocks) ++task;  // The estimate is at most one short.
    return {task_and_body + (task * max_bodies), block - (task * task_blocks)};
  }
};

struct TableView {
  const std::byte* records;   ///< One per task, `record_bytes` apart.
  const BlockRange* ranges;   ///< One per task.
  const Assignment* entries;  ///< One per block, for Dispatch::block_table only.
  std::uint32_t record_bytes;
  std::uint32_t tasks;
  Dispatch dispatch;        ///< Here `automatic` means that `runs` holds all the tasks.
  bool block_sizes_differ;  ///< If not, no thread is surplus, which saves waiting for one load.
  Run runs[max_runs];       ///< For Dispatch::automatic only.

  [[nodiscard]] __host__ __device__ const TaskShape* record(std::uint32_t task) const {
    return reinterpret_cast<const TaskShape*>(records + (std::size_t{task} * record_bytes));
  }
};

/// `if (block < n0) first task; else if (block < n1) second task; ...`, for any number of rungs.
__host__ __device__ inline std::uint32_t climb_ladder(const TableView& table, std::uint32_t block) {
  std::uint32_t task = 0;
  while (block >= table.ranges[task].end) ++task;
  return task;
}

/// Bisects for the first range that ends after `block`.
__host__ __device__ inline std::uint32_t search_ranges(const TableView& table,
                                                       std::uint32_t block) {
  std::uint32_t low = 0;
  std::uint32_t high = table.tasks - 1;
  while (low < high) {
    const std::uint32_t middle = (low + high) / 2;
    if (block < table.ranges[middle].end) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// The runs are kernel parameters, so this waits for no load from memory.
__host__ __device__ inline Assignment walk_runs(const TableView& table, std::uint32_t block) {
  std::uint32_t run = 0;
  std::uint32_t begin = 0;
  while (block >= table.runs[run].end) begin = table.runs[run++].end;
  return table.runs[run].assign(block - begin);
}

/// All threads of a block take the same path, so none of this diverges.
__host__ __device__ inline Assignment find_assignment(const TableView& table, std::uint32_t block) {
  if (table.dispatch == Dispatch::automatic) return walk_runs(table, block);
  if (table.dispatch == Dispatch::block_table) return table.entries[block];
  const std::uint32_t task =
      table.dispatch == Dispatch::ladder ? climb_ladder(table, block) : search_ranges(table, block);
  return table.ranges[task].assign(block);
}

/// The inverse of CUDA's numbering, in which x runs fastest. One dimension needs no division.
__host__ __device__ inline uint3 unflatten(std::uint32_t index, dim3 extent) {
  if (extent.y == 1 && extent.z == 1) return {index, 0, 0};
  const std::uint32_t row = index / extent.x;
  return {index % extent.x, row % extent.y, row / extent.y};
}

}  // namespace fatkernel::detail
