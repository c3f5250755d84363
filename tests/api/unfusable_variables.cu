// Kernels whose variables keep them from being fused.
#include <fatkernel/error.hpp>

#include "tests/api/place.cuh"

namespace fatkernel::test {

__managed__ Word managed_word;
__device__ Word helper_word;

__device__ __noinline__ Word mixed_with_helper_word(Word word) { return mixed(word + helper_word); }

__global__ void managed_reader_kernel(Word* out, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = mixed(out[place] + managed_word);
}

__global__ void helper_reader_kernel(Word* out, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = mixed_with_helper_word(out[place]);
}

__global__ void set_words_kernel(Word value) {
  managed_word = value;
  helper_word = value;
}

void read_managed(const Launch& launch, Word* out) {
  managed_reader_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(out, launch.size,
                                                                               launch.delay);
  check(cudaGetLastError(), "launching read_managed");
}

void read_in_helper(const Launch& launch, Word* out) {
  helper_reader_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(out, launch.size,
                                                                              launch.delay);
  check(cudaGetLastError(), "launching read_in_helper");
}

void set_managed_and_helper_variables(cudaStream_t stream, Word value) {
  set_words_kernel<<<1, 1, 0, stream>>>(value);
  check(cudaGetLastError(), "setting the variables");
}

}  // namespace fatkernel::test
