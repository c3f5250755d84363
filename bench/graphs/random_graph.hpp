#pragma once

#include <cstddef>

#include "examples/graphs/program.hpp"

namespace fatkernel::bench {

struct RandomGraph {
  examples::Program program;  ///< Half of them name their buffers in their options.
  std::size_t streams = 0;    ///< That it was captured from.
};

/// Up to 200 kernels, memsets and copies. Grids of 1 to 16,384 blocks, blocks of 1 to 1,024 threads
/// and loops of 1 to 4,096 turns are each spread evenly over their orders of magnitude.
///
/// A seed that is a multiple of 3 gives up to 200 small kernels on parts of arrays instead:
/// elementwise chains, chains of few blocks, overlapping slices, and stencils with halos.
RandomGraph random_graph(unsigned seed);

}  // namespace fatkernel::bench
