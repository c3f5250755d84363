// Two unlike kernels in one launch: different arguments, grids, block shapes and shared memory.
//
//   nvcc -std=c++20 -Iinclude examples/two_kernels.cu -o /tmp/two_kernels
#include <cstdio>
#include <exception>
#include <numeric>

#include <fatkernel/fat_kernel.cuh>

using fatkernel::Context;

// A body's members are its arguments, and `context` stands in for threadIdx and the like.
struct Scale {
  float* data;
  float factor;
  unsigned size;

  __device__ void operator()(const Context& context) const {
    const unsigned i = (context.block_idx.x * context.block_dim.x) + context.thread_idx.x;
    if (i < size) data[i] *= factor;
  }
};

// Shared memory is a member type, so that the bodies can overlay theirs.
struct Transpose {
  struct Shared {
    float tile[16][17];
  };
  const float* in;
  float* out;

  __device__ void operator()(const Context& context, Shared& shared) const {
    const unsigned side = context.grid_dim.x * 16;
    const uint3 thread = context.thread_idx;
    const unsigned left = context.block_idx.x * 16;
    const unsigned top = context.block_idx.y * 16;
    shared.tile[thread.y][thread.x] = in[((top + thread.y) * side) + left + thread.x];
    __syncthreads();
    out[((left + thread.y) * side) + top + thread.x] = shared.tile[thread.x][thread.y];
  }
};

struct Data {
  float vector[1000];
  float matrix[64][64];
  float transposed[64][64];
};

int main() try {
  Data* data = nullptr;  // Pinned host memory, which kernels can use, spares this example copies.
  fatkernel::check(cudaMallocHost(&data, sizeof(Data)), "allocating");
  std::iota(std::begin(data->vector), std::end(data->vector), 0.0F);
  data->matrix[3][40] = 7;

  fatkernel::TaskList<Scale, Transpose> tasks;
  tasks.add(Scale{data->vector, 2.5F, 1000}, 8, 128);
  tasks.add(Transpose{data->matrix[0], data->transposed[0]}, {4, 4}, {16, 16});
  const fatkernel::FatKernel fat(tasks);
  fat.launch();
  fatkernel::check(cudaDeviceSynchronize(), "running the fat kernel");

  std::printf("vector[998] is %g, and transposed[40][3] is %g\n", data->vector[998],
              data->transposed[40][3]);
  cudaFreeHost(data);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
