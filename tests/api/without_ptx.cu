#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

// without_ptx.ptx must do the same.
extern "C" __global__ void without_ptx_kernel(Word* data, Word salt) {
  data[threadIdx.x] = (data[threadIdx.x] * 69069) + salt;
}

void without_ptx(cudaStream_t stream, Word* data, Word salt, unsigned threads) {
  without_ptx_kernel<<<1, threads, 0, stream>>>(data, salt);
  check(cudaGetLastError(), "launching without_ptx");
}

int without_ptx_architecture() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, without_ptx_kernel), "asking about a kernel");
  return attributes.ptxVersion;
}

}  // namespace fatkernel::test
