// No other kernel may stand in this file: launching it would load the module.
#include <fatkernel/body.cuh>

#include "bench/study_tasks.hpp"
#include "kernels/workloads/iterate.cuh"

namespace fatkernel::bench {
namespace {

struct UnloadedIterate : workloads::Iterate {};

}  // namespace

void launch_unloaded_iterate(unsigned rounds, const float* in, float* out, std::size_t size,
                             cudaStream_t stream) {
  launch(UnloadedIterate{{in, out, size, rounds}},
         workloads::ceil_div(size, workloads::block_threads), workloads::block_threads, 0, stream);
}

}  // namespace fatkernel::bench
