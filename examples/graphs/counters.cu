// Twelve stages that sort keys into classes. Each zeroes eight counters with a memset apiece,
// counts, copies the 32 bytes of counts to a log, and rehashes the keys by their classes' sizes.
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {

constexpr unsigned class_count = 8;

__device__ inline unsigned class_of(unsigned key) { return (key >> 24) % class_count; }

/// Adds to `counts` how many keys each class has. A thread for each key.
__global__ void count_classes(const unsigned* keys, unsigned* counts) {
  const unsigned own = class_of(keys[thread_in_grid()]);
  for (unsigned each = 0; each < class_count; ++each) {
    const unsigned in_block = __syncthreads_count(own == each);
    if (threadIdx.x == 0) atomicAdd(&counts[each], in_block);
  }
}

/// A thread for each key.
__global__ void rehash(const unsigned* counts, unsigned* keys) {
  unsigned& key = keys[thread_in_grid()];
  key = (key + counts[class_of(key)]) * 2654435761U;
}

Program counters() {
  constexpr int blocks = 16;
  Program program;
  unsigned* keys = program.integers("keys", blocks * block_threads, Use::written);
  unsigned* counts = program.integers("counts", class_count, Use::written);
  std::vector<unsigned*> logs(12);
  for (std::size_t stage = 0; stage < logs.size(); ++stage) {
    logs[stage] = program.integers("log" + std::to_string(stage), class_count, Use::written);
  }

  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    for (unsigned* log : logs) {
      for (unsigned each = 0; each < class_count; ++each) {
        check(cudaMemsetAsync(counts + each, 0, sizeof *counts, stream), "zeroing a counter");
      }
      count_classes<<<blocks, block_threads, 0, stream>>>(keys, counts);
      check(cudaMemcpyAsync(log, counts, class_count * sizeof *counts, cudaMemcpyDeviceToDevice,
                            stream),
            "logging the counts");
      rehash<<<blocks, block_threads, 0, stream>>>(counts, keys);
    }
  });
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
