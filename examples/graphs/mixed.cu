// One step of a small model with four layers of eight heads, on one stream: small kernels among
// copies, memsets and cuBLAS calls. Its author vouches that kernels stay in their allocations.
#include <cstddef>
#include <string>
#include <vector>

#include <cublas_v2.h>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int tokens = 256;
constexpr int width = Heads::count * Heads::width;
constexpr int slots = 32;  // That each head attends to.
constexpr std::size_t state_bytes = sizeof(float) * tokens * width;
constexpr float weight_scale = 0.1F;  // Keeps the state about as large from layer to layer.

struct Head {
  const float* keys;
  const float* values;
  float* scores;
  float* attention;
  float* output;
};

struct Layer {
  std::vector<Head> heads;
  const float* weights;
  float* gathered;
  float* projected;
  unsigned* active;
};

Layer make_layer(Program& program, const std::string& name) {
  Layer layer{{},
              program.floats(name + ".weights", width * width, Use::read, weight_scale),
              program.floats(name + ".gathered", tokens * width, Use::written),
              program.floats(name + ".projected", tokens * width, Use::written),
              program.integers(name + ".active", 1, Use::written)};
  for (int i = 0; i < Heads::count; ++i) {
    const std::string head = name + ".head" + std::to_string(i);
    layer.heads.push_back({program.floats(head + ".keys", width * slots, Use::read, weight_scale),
                           program.floats(head + ".values", slots * Heads::width, Use::read),
                           program.floats(head + ".scores", tokens * slots, Use::written),
                           program.floats(head + ".attention", tokens * slots, Use::written),
                           program.floats(head + ".output", tokens * Heads::width, Use::written)});
  }
  return layer;
}

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw fatkernel::CudaError(cudaErrorUnknown,
                             std::string("calling cuBLAS (") + cublasGetStatusString(status) + ")");
}

/// Without a workspace of its own, cuBLAS may capture allocation nodes.
cublasHandle_t open_cublas(Program& program, cudaStream_t stream) {
  constexpr std::size_t workspace_bytes = std::size_t{32} << 20;
  void* workspace = nullptr;
  check(cudaMalloc(&workspace, workspace_bytes), "allocating cuBLAS's workspace");
  program.keep({workspace, cudaFree});
  cublasHandle_t cublas = nullptr;
  check_cublas(cublasCreate(&cublas));
  program.keep({cublas, cublasDestroy});
  check_cublas(cublasSetStream(cublas, stream));  // This resets the workspace, so it comes first.
  check_cublas(cublasSetWorkspace(cublas, workspace, workspace_bytes));
  return cublas;
}

/// cuBLAS is column-major, and B A in that layout is A B in ours.
void project(cublasHandle_t cublas, const Layer& layer) {
  const float one = 1;
  const float zero = 0;
  check_cublas(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, width, tokens, width, &one,
                           layer.weights, width, layer.gathered, width, &zero, layer.projected,
                           width));
}

void attend(const Head& head, const float* state, cudaStream_t stream) {
  const dim3 tile(matmul_tile, matmul_tile);
  matmul<<<dim3(slots / tile.x, tokens / tile.y), tile, 0, stream>>>(slots, width, state, head.keys,
                                                                     head.scores);
  softmax_rows<<<tokens * 32 / block_threads, block_threads, 0, stream>>>(
      tokens, slots, head.scores, head.attention);
  matmul<<<dim3(Heads::width / tile.x, tokens / tile.y), tile, 0, stream>>>(
      Heads::width, slots, head.attention, head.values, head.output);
}

void run_layer(const Layer& layer, float* state, cublasHandle_t cublas, cudaStream_t stream) {
  check(cudaMemsetAsync(layer.active, 0, sizeof *layer.active, stream), "clearing a count");
  Heads heads{};
  for (int i = 0; i < Heads::count; ++i) {
    attend(layer.heads[i], state, stream);
    heads.outputs[i] = layer.heads[i].output;
  }
  gather_heads<<<tokens, width, 0, stream>>>(heads, state, layer.gathered, layer.active);
  project(cublas, layer);
  check(cudaMemcpyAsync(state, layer.projected, state_bytes, cudaMemcpyDeviceToDevice, stream),
        "copying the state");
}

}  // namespace

Program mixed() {
  Program program;
  const float* input = program.pinned_floats("input", tokens * width, Use::read);
  float* output = program.pinned_floats("output", tokens * width, Use::written);
  float* state = program.floats("state", tokens * width, Use::written);
  std::vector<Layer> layers(4);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i] = make_layer(program, "layer" + std::to_string(i));
  }

  cudaStream_t stream = program.new_stream();
  cublasHandle_t cublas = open_cublas(program, stream);
  check(cudaDeviceSynchronize(), "filling the arrays");
  project(cublas, layers.front());  // cuBLAS sets itself up in its first call.

  program.capture(stream, [&] {
    check(cudaMemcpyAsync(state, input, state_bytes, cudaMemcpyHostToDevice, stream), "uploading");
    for (const Layer& layer : layers) run_layer(layer, state, cublas, stream);
    check(cudaMemcpyAsync(output, state, state_bytes, cudaMemcpyDeviceToHost, stream),
          "downloading");
  });
  program.options.kernels_stay_in_allocations = true;
  return program;
}

}  // namespace examples
