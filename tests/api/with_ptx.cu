#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

__global__ void with_ptx_kernel(Word* data) { data[threadIdx.x] = mixed(data[threadIdx.x] + 7); }

void with_ptx(cudaStream_t stream, Word* data) {
  with_ptx_kernel<<<1, 128, 0, stream>>>(data);
  check(cudaGetLastError(), "launching with_ptx");
}

}  // namespace fatkernel::test
