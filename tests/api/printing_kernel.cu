#include <cstdio>

#include <fatkernel/error.hpp>

#include "tests/api/place.cuh"

namespace fatkernel::test {

__global__ void checked_kernel(Word* data, unsigned size, unsigned delay, unsigned capacity) {
  const unsigned place = own_place(size, delay);
  if (place == size) return;
  if (place >= capacity) printf("%.0s", "out of bounds");
  data[place] = mixed(data[place] + 1);
}

void stir_checked(const Launch& launch, Word* data, unsigned capacity) {
  checked_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(data, launch.size,
                                                                        launch.delay, capacity);
  check(cudaGetLastError(), "launching stir_checked");
}

}  // namespace fatkernel::test
