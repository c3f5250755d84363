// One token through eight layers of a small decoder, on one stream. Its author has placed
// programmatic dependent launch by hand: each kernel may start while the one before it still runs.
#include <string>
#include <vector>

#include "kernels.cuh"
#include "program.hpp"

namespace examples {
namespace {

constexpr int width = block_threads;

/// Lets the next launch start, and waits for the previous launch's results.
__device__ void follow_previous_launch() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
}

/// One block. Each warp finds the whole vector's scale for itself.
__global__ void rms_norm(const float* from, float* to) {
  follow_previous_launch();
  float squares = 0;
  for (int i = threadIdx.x % 32; i < width; i += 32) squares += from[i] * from[i];
  to[threadIdx.x] = from[threadIdx.x] * rsqrtf((warp_sum(squares) / width) + 1e-6F);
}

/// y = matrix x, or y += matrix x. A warp for each row.
__global__ void project(const float* matrix, const float* x, float* y, bool adds) {
  follow_previous_launch();
  const int row = thread_in_grid() / 32;
  float sum = 0;
  for (int i = threadIdx.x % 32; i < width; i += 32) sum += matrix[(row * width) + i] * x[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) y[row] = adds ? y[row] + sum : sum;
}

/// Weighs each head's value by how well its query and key agree. A warp for each head.
__global__ void weigh_heads(const float* query, const float* key, const float* value, float* to) {
  follow_previous_launch();
  const int i = thread_in_grid();
  to[i] = value[i] / (1 + expf(-warp_sum(query[i] * key[i])));
}

__global__ void swiglu(const float* gate, const float* up, float* to) {
  follow_previous_launch();
  const int i = thread_in_grid();
  to[i] = up[i] * gate[i] / (1 + expf(-gate[i]));
}

}  // namespace

Program decoder() {
  Program program;
  const auto activation = [&](const char* name) {
    return program.floats(name, width, Use::written);
  };
  float* state = activation("state");
  float* normed = activation("normed");
  float* query = activation("query");
  float* key = activation("key");
  float* value = activation("value");
  float* gate = activation("gate");
  float* up = activation("up");
  float* hidden = activation("hidden");
  struct Layer {
    const float *query, *key, *value, *output, *gate, *up, *down;
  };
  std::vector<Layer> layers;
  for (int i = 0; i < 8; ++i) {
    const auto matrix = [&](const char* name) {
      return program.floats("layer" + std::to_string(i) + name, width * width, Use::read, 0.1F);
    };
    layers.push_back({matrix(".query"), matrix(".key"), matrix(".value"), matrix(".output"),
                      matrix(".gate"), matrix(".up"), matrix(".down")});
  }

  // Code that was compiled for an older GPU does not wait, so it must not start early.
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, rms_norm), "reading a kernel's attributes");
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaStream_t stream = program.new_stream();
  const auto launch = [&](auto kernel, unsigned blocks, auto... arguments) {
    const cudaLaunchConfig_t config{.gridDim = dim3(blocks),
                                    .blockDim = dim3(block_threads),
                                    .dynamicSmemBytes = 0,
                                    .stream = stream,
                                    .attrs = &early,
                                    .numAttrs = compiled.ptxVersion >= 90 ? 1U : 0U};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching");
  };

  constexpr unsigned row_blocks = width * 32 / block_threads;
  program.capture(stream, [&] {
    for (const Layer& layer : layers) {
      launch(rms_norm, 1, state, normed);
      launch(project, row_blocks, layer.query, normed, query, false);
      launch(project, row_blocks, layer.key, normed, key, false);
      launch(project, row_blocks, layer.value, normed, value, false);
      launch(weigh_heads, 1, query, key, value, hidden);
      launch(project, row_blocks, layer.output, hidden, state, true);
      launch(rms_norm, 1, state, normed);
      launch(project, row_blocks, layer.gate, normed, gate, false);
      launch(project, row_blocks, layer.up, normed, up, false);
      launch(swiglu, 1, gate, up, hidden);
      launch(project, row_blocks, layer.down, hidden, state, true);
    }
  });
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
