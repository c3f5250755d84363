// A model of eight layers that captures its step anew for each token, since the step reads another
// embedding, fills another slot of each cache, and scales by the position. Its author optimizes the
// first step, and calls `update` with each later one.
#include <array>
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int batch = matmul_tile;
constexpr int width = Heads::count * Heads::width;
constexpr int state_floats = batch * width;
constexpr int head_floats = batch * Heads::width;
constexpr int slots = 16;
constexpr int vocabulary = 23;

struct Head {
  const float* weights;
  float* cache;
  float* output;
};
using Layer = std::array<Head, Heads::count>;

struct Model {
  const float* embeddings;
  float* state;
  float* gathered;
  unsigned* active;
  std::vector<Layer> layers;
};

void run_step(const Model& model, int step, cudaStream_t stream) {
  constexpr int row_blocks = batch * 32 / block_threads;
  const float* embedding = model.embeddings + ((7 * step % vocabulary) * state_floats);
  const float scale = 1 / static_cast<float>(step + 1);
  for (const Layer& layer : model.layers) {
    saxpy<<<state_floats / 4 / block_threads, block_threads, 0, stream>>>(state_floats / 4, scale,
                                                                          embedding, model.state);
    Heads heads{};
    for (int i = 0; i < Heads::count; ++i) {
      float* slot = layer[i].cache + ((step % slots) * head_floats);
      matmul<<<Heads::width / matmul_tile, dim3(matmul_tile, matmul_tile), 0, stream>>>(
          Heads::width, width, model.state, layer[i].weights, slot);
      softmax_rows<<<row_blocks, block_threads, 0, stream>>>(batch, Heads::width, slot,
                                                             layer[i].output);
      heads.outputs[i] = layer[i].output;
    }
    gather_heads<<<batch, width, 0, stream>>>(heads, model.state, model.gathered, model.active);
    normalize_rows<<<row_blocks, block_threads, 0, stream>>>(batch, width, model.gathered,
                                                             model.state);
  }
}

}  // namespace

Program tokens() {
  Program program;
  Model model{program.floats("embeddings", vocabulary * state_floats, Use::read),
              program.floats("state", state_floats, Use::written),
              program.floats("gathered", state_floats, Use::written),
              program.integers("active", 1, Use::written), std::vector<Layer>(8)};
  int heads_made = 0;
  for (Layer& layer : model.layers) {
    for (Head& head : layer) {
      const std::string name = "head" + std::to_string(heads_made++);
      head = {program.floats(name + ".weights", width * Heads::width, Use::read, 0.1F),
              program.floats(name + ".cache", slots * head_floats, Use::written),
              program.floats(name + ".output", head_floats, Use::written)};
    }
  }

  cudaStream_t stream = program.new_stream();
  program.capture_step = [=](int step) {
    return capture_graph(stream, [&] { run_step(model, step, stream); });
  };
  program.adopt(program.capture_step(0));
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
