// Five kernels on one stream that each fill the GPU: three bound by memory, two by the SMs. There
// is little to gain here, and nothing should be lost.
#include "kernels.cuh"
#include "program.hpp"

namespace examples {

Program large() {
  constexpr int side = 5120;
  constexpr int cells = side * side;
  constexpr int size = 1024;
  Program program;
  const float* field = program.floats("field", cells, Use::read);
  float* spread = program.floats("spread", cells, Use::written);
  float* turned = program.floats("turned", cells, Use::written);
  const float* a = program.floats("a", size * size, Use::read);
  const float* b = program.floats("b", size * size, Use::read);
  float* ab = program.floats("ab", size * size, Use::written);
  float* aba = program.floats("aba", size * size, Use::written);

  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    diffuse<<<dim3(side / 32, side / 8), dim3(32, 8), 0, stream>>>(side, field, spread);
    transpose<<<dim3(side / 32, side / 32), dim3(32, 8), 0, stream>>>(side, spread, turned);
    saxpy<<<cells / 4 / block_threads, block_threads, 0, stream>>>(cells / 4, 0.5F, field, turned);
    const dim3 tile(matmul_tile, matmul_tile);
    const dim3 tiles(size / tile.x, size / tile.y);
    matmul<<<tiles, tile, 0, stream>>>(size, size, a, b, ab);
    matmul<<<tiles, tile, 0, stream>>>(size, size, ab, a, aba);
  });
  return program;
}

}  // namespace examples
