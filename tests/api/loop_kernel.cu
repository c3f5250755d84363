#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

__global__ void count_round_kernel(cudaGraphConditionalHandle condition, Word* counter) {
  cudaGraphSetConditional(condition, ++counter[0] % 4 == 0 ? 0 : 1);
}

void count_round(cudaStream_t stream, cudaGraphConditionalHandle condition, Word* counter) {
  count_round_kernel<<<1, 1, 0, stream>>>(condition, counter);
  check(cudaGetLastError(), "launching count_round");
}

}  // namespace fatkernel::test
