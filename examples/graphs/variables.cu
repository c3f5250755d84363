// 64 channels are filtered into slices of one pool, and a last kernel sums the whole pool. The
// filter reads a __constant__ table and a __device__ variable, and checks its bounds with a message
// that never prints. The pool and its slices are all named.
#include <cstdio>
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {

constexpr int tap_count = 5;
__constant__ float filter_taps[tap_count];
__device__ float filter_gain;

/// A thread for each sample. `from` has `tap_count - 1` more samples than `to`.
__global__ void filter(int count, const float* from, float* to) {
  const int i = thread_in_grid();
  if (i >= count) {
    printf("filter: sample %d is past the channel's %d\n", i, count);
    return;
  }
  float sum = 0;
  for (int tap = 0; tap < tap_count; ++tap) sum += filter_taps[tap] * from[i + tap];
  to[i] = filter_gain * sum;
}

Program variables() {
  constexpr int channels = 64;
  constexpr int samples = 2048;
  // A pointer to the pool's first byte counts as one into the whole pool, so no slice starts there.
  constexpr int header = 64;
  constexpr int pool_count = header + (channels * samples);
  constexpr int sum_blocks = 64;
  const float taps[tap_count] = {0.1F, 0.2F, 0.4F, 0.2F, 0.1F};
  const float gain = 1.25F;
  check(cudaMemcpyToSymbol(filter_taps, taps, sizeof taps), "setting the taps");
  check(cudaMemcpyToSymbol(filter_gain, &gain, sizeof gain), "setting the gain");

  Program program;
  float* pool = program.floats("pool", pool_count, Use::written);
  float* sums = program.floats("sums", sum_blocks, Use::written);
  std::vector<const float*> inputs(channels);
  std::vector<float*> slices(channels);
  for (int i = 0; i < channels; ++i) {
    const std::string name = "channel" + std::to_string(i);
    inputs[i] = program.floats(name + ".input", samples + tap_count - 1, Use::read);
    slices[i] = program.slice(name, pool + header + (i * samples), samples, Use::written);
  }

  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    for (int i = 0; i < channels; ++i) {
      filter<<<samples / block_threads, block_threads, 0, stream>>>(samples, inputs[i], slices[i]);
    }
    partial_sums<<<sum_blocks, block_threads, 0, stream>>>(pool_count, pool, sums);
  });
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
