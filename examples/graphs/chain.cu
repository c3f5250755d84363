// 25 steps of a small simulation, of four kernels each. Every kernel needs the one before it, and
// each launch of the graph goes on from the last.
#include "kernels.cuh"
#include "program.hpp"

namespace examples {

Program chain() {
  constexpr int side = 128;
  constexpr int cells = side * side;
  Program program;
  const float* source = program.floats("source", cells, Use::read);
  float* field = program.floats("field", cells, Use::written);
  float* spread = program.floats("spread", cells, Use::written);
  float* scaled = program.floats("scaled", cells, Use::written);

  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    for (int step = 0; step < 25; ++step) {
      diffuse<<<dim3(side / 32, side / 8), dim3(32, 8), 0, stream>>>(side, field, spread);
      saxpy<<<cells / 4 / block_threads, block_threads, 0, stream>>>(cells / 4, 0.05F, source,
                                                                     spread);
      normalize_rows<<<side * 32 / block_threads, block_threads, 0, stream>>>(side, side, spread,
                                                                              scaled);
      transpose<<<dim3(side / 32, side / 32), dim3(32, 8), 0, stream>>>(side, scaled, field);
    }
  });
  return program;
}

}  // namespace examples
