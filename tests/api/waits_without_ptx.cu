#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

__global__ void await_unseen_kernel(Word* flag) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  while (atomicCAS(flag, raised, 0) != raised) {
  }
}

__global__ void raise_unseen_kernel(Word* flag) { atomicExch(flag, raised); }

void await_flag_without_ptx(cudaStream_t stream, Word* flag) {
  await_unseen_kernel<<<1, 1, 0, stream>>>(flag);
  check(cudaGetLastError(), "launching await_flag_without_ptx");
}

void raise_flag_early(cudaStream_t stream, Word* flag) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, stream, &attribute, 1};
  check(cudaLaunchKernelEx(&config, raise_unseen_kernel, flag), "launching raise_flag_early");
}

}  // namespace fatkernel::test
