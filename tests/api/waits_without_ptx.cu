#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

__global__ void await_unseen_kernel(volatile Word* flag) {
  while (*flag != raised) {
  }
  *flag = 0;
}

void await_flag_without_ptx(cudaStream_t stream, Word* flag) {
  await_unseen_kernel<<<1, 1, 0, stream>>>(flag);
  check(cudaGetLastError(), "launching await_flag_without_ptx");
}

}  // namespace fatkernel::test
