// Twelve independent experts on one stream, each a cuBLAS product between two small kernels. The
// code of cuBLAS cannot be read, so the author declares what each call reads and writes.
#include <cstddef>
#include <string>
#include <vector>

#include "blas.hpp"
#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int side = 128;
constexpr int cells = side * side;
constexpr std::size_t matrix_bytes = sizeof(float) * cells;
constexpr int blocks = side * 32 / block_threads;

struct Expert {
  const float* input;
  const float* weights;
  float* normed;
  float* scores;
  float* output;
  fatkernel::MemoryRange workspace;  // Calls that shared one would have to keep their order.
};

fatkernel::Declaration capture_expert(const Expert& expert, cublasHandle_t cublas,
                                      cudaStream_t stream) {
  normalize_rows<<<blocks, block_threads, 0, stream>>>(side, side, expert.input, expert.normed);
  use_workspace(cublas, expert.workspace);
  const std::vector<cudaGraphNode_t> nodes = fatkernel::captured_nodes(
      stream, [&] { multiply(cublas, side, side, expert.normed, expert.weights, expert.scores); });
  softmax_rows<<<blocks, block_threads, 0, stream>>>(side, side, expert.scores, expert.output);
  return {.nodes = nodes,
          .reads = {{expert.normed, matrix_bytes}, {expert.weights, matrix_bytes}},
          .writes = {{expert.scores, matrix_bytes}},
          .workspace = {expert.workspace}};
}

}  // namespace

Program library() {
  Program program;
  std::vector<Expert> experts(12);
  for (std::size_t i = 0; i < experts.size(); ++i) {
    const std::string name = "expert" + std::to_string(i);
    experts[i] = {program.floats(name + ".input", cells, Use::read),
                  program.floats(name + ".weights", cells, Use::read, 0.1F),
                  program.floats(name + ".normed", cells, Use::written),
                  program.floats(name + ".scores", cells, Use::written),
                  program.floats(name + ".output", cells, Use::written),
                  new_workspace(program, std::size_t{4} << 20)};
  }

  cudaStream_t stream = program.new_stream();
  cublasHandle_t cublas = open_cublas(program, stream);
  check(cudaDeviceSynchronize(), "filling the arrays");
  const Expert& first = experts.front();  // cuBLAS sets itself up in its first call.
  use_workspace(cublas, first.workspace);
  multiply(cublas, side, side, first.normed, first.weights, first.scores);
  check(cudaStreamSynchronize(stream), "warming cuBLAS up");

  program.capture(stream, [&] {
    for (const Expert& expert : experts) {
      program.options.declarations.push_back(capture_expert(expert, cublas, stream));
    }
  });
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
