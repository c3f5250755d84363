#pragma once

#include <cstdint>

namespace fatkernel {

/// How a block of a fat kernel finds its task from `blockIdx.x`. All forms give the same results.
enum class Dispatch : std::uint8_t {
  /// `if (blockIdx.x < n0) ... else if (blockIdx.x < n1) ...`: one comparison per earlier task.
  ladder,
  /// A binary search of the tasks' block ranges: log2(tasks) dependent loads.
  range_search,
  /// One load from a table that takes 8 bytes of device memory per block.
  block_table,
  /// The form that measures fastest: the block table, except for a few tasks with many blocks.
  automatic,
};

}  // namespace fatkernel
