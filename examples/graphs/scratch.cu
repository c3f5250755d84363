// Eight levels that each allocate a temporary under capture, fill it from one of twelve fields, add
// it to every field, and free it. The fields are named; the temporaries belong to the graph.
#include <cstddef>
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int side = 128;
constexpr int cells = side * side;

void run_level(const float* from, const std::vector<float*>& fields, cudaStream_t stream) {
  float* normed = nullptr;
  check(cudaMallocAsync(&normed, cells * sizeof(float), stream), "allocating a temporary");
  normalize_rows<<<side * 32 / block_threads, block_threads, 0, stream>>>(side, side, from, normed);
  for (float* field : fields) {
    saxpy<<<cells / 4 / block_threads, block_threads, 0, stream>>>(cells / 4, 0.05F, normed, field);
  }
  check(cudaFreeAsync(normed, stream), "freeing a temporary");
}

}  // namespace

Program scratch() {
  Program program;
  std::vector<float*> fields(12);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i] = program.floats("field" + std::to_string(i), cells, Use::written);
  }

  cudaStream_t stream = program.new_stream();
  program.recapture = [=] {
    const auto queue = [&] {
      for (int level = 0; level < 8; ++level) run_level(fields[level], fields, stream);
    };
    return Capture{.graph = capture_graph(stream, queue)};
  };
  program.adopt(program.recapture().graph);
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
