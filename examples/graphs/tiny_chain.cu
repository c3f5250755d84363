// 100 steps of a network of 1,024 coupled chaotic maps. Every block of a step needs every block of
// the step before, and a launch takes far longer than its work.
#include <utility>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

/// `count` is a power of two. Values between -1 and 1 stay there.
__global__ void couple(int count, int step, const float* from, float* to) {
  const int i = thread_in_grid();
  if (i >= count) return;
  const float own = from[i];
  const float partner = from[((5 * i) + step) & (count - 1)];
  const float x = fmaf(0.03125F, partner - own, own);
  to[i] = fmaf(-1.9F * x, x, 1);
}

}  // namespace

Program tiny_chain() {
  constexpr int count = 1024;
  Program program;
  float* from = program.floats("even", count, Use::written);
  float* to = program.floats("odd", count, Use::written);

  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    for (int step = 0; step < 100; ++step) {
      couple<<<count / block_threads, block_threads, 0, stream>>>(count, step, from, to);
      std::swap(from, to);
    }
  });
  return program;
}

}  // namespace examples
