// The ways in which a block finds its task. This header is plain C++ and needs no CUDA.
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
  /// The form that measures fastest. If the tasks stand in up to six runs, each of one body and one
  /// number of blocks, a block works its task out with no load at all. Otherwise the block table.
  automatic,
};

}  // namespace fatkernel
