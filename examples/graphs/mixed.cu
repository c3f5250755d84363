// One step of a small model with four layers of eight heads, on one stream: small kernels among
// copies, memsets and cuBLAS calls. Its author vouches that kernels stay in their allocations.
#include <cstddef>
#include <string>
#include <vector>

#include "blas.hpp"
#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int token_count = 256;
constexpr int width = Heads::count * Heads::width;
constexpr int slots = 32;  // That each head attends to.
constexpr std::size_t state_bytes = sizeof(float) * token_count * width;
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
              program.floats(name + ".gathered", token_count * width, Use::written),
              program.floats(name + ".projected", token_count * width, Use::written),
              program.integers(name + ".active", 1, Use::written)};
  for (int i = 0; i < Heads::count; ++i) {
    const std::string head = name + ".head" + std::to_string(i);
    layer.heads.push_back(
        {program.floats(head + ".keys", width * slots, Use::read, weight_scale),
         program.floats(head + ".values", slots * Heads::width, Use::read),
         program.floats(head + ".scores", token_count * slots, Use::written),
         program.floats(head + ".attention", token_count * slots, Use::written),
         program.floats(head + ".output", token_count * Heads::width, Use::written)});
  }
  return layer;
}

void project(cublasHandle_t cublas, const Layer& layer) {
  multiply(cublas, token_count, width, layer.gathered, layer.weights, layer.projected);
}

void attend(const Head& head, const float* state, cudaStream_t stream) {
  const dim3 tile(matmul_tile, matmul_tile);
  matmul<<<dim3(slots / tile.x, token_count / tile.y), tile, 0, stream>>>(slots, width, state,
                                                                          head.keys, head.scores);
  softmax_rows<<<token_count * 32 / block_threads, block_threads, 0, stream>>>(
      token_count, slots, head.scores, head.attention);
  matmul<<<dim3(Heads::width / tile.x, token_count / tile.y), tile, 0, stream>>>(
      Heads::width, slots, head.attention, head.values, head.output);
}

void run_layer(const Layer& layer, float* state, cublasHandle_t cublas, cudaStream_t stream) {
  check(cudaMemsetAsync(layer.active, 0, sizeof *layer.active, stream), "clearing a count");
  Heads heads{};
  for (int i = 0; i < Heads::count; ++i) {
    attend(layer.heads[i], state, stream);
    heads.outputs[i] = layer.heads[i].output;
  }
  gather_heads<<<token_count, width, 0, stream>>>(heads, state, layer.gathered, layer.active);
  project(cublas, layer);
  check(cudaMemcpyAsync(state, layer.projected, state_bytes, cudaMemcpyDeviceToDevice, stream),
        "copying the state");
}

}  // namespace

Program mixed() {
  Program program;
  const float* input = program.pinned_floats("input", token_count * width, Use::read);
  float* output = program.pinned_floats("output", token_count * width, Use::written);
  float* state = program.floats("state", token_count * width, Use::written);
  std::vector<Layer> layers(4);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i] = make_layer(program, "layer" + std::to_string(i));
  }

  cudaStream_t stream = program.new_stream();
  cublasHandle_t cublas = open_cublas(program, stream);
  use_workspace(cublas, new_workspace(program, std::size_t{32} << 20));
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
