#include <fatkernel/error.hpp>

#include "tests/api/kernels.hpp"

namespace fatkernel::test {

static __global__ void twin(Word* data) { data[threadIdx.x] = mixed(data[threadIdx.x] + 3); }

void first_twin(cudaStream_t stream, Word* data) {
  twin<<<1, 128, 0, stream>>>(data);
  check(cudaGetLastError(), "launching the first twin");
}

}  // namespace fatkernel::test
