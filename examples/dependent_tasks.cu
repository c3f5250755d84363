// A tree of sums in one launch: 64 tasks fill the leaves, and each of 63 more waits for two others.
//
//   nvcc -std=c++20 -Iinclude examples/dependent_tasks.cu -o /tmp/dependent_tasks
#include <cstdio>
#include <exception>
#include <vector>

#include <fatkernel/persistent_kernel.cuh>

using fatkernel::check;

struct Fill {
  float* out;
  float value;

  __device__ void operator()(const fatkernel::Context& context) const {
    out[(context.block_idx.x * context.block_dim.x) + context.thread_idx.x] = value;
  }
};

struct Add {
  const float* left;
  const float* right;
  float* out;

  __device__ void operator()(const fatkernel::Context& context) const {
    const unsigned i = (context.block_idx.x * context.block_dim.x) + context.thread_idx.x;
    out[i] = left[i] + right[i];
  }
};

int main() try {
  constexpr unsigned leaves = 64;
  constexpr unsigned blocks = 16;
  constexpr unsigned threads = 256;
  constexpr std::size_t size = std::size_t{blocks} * threads;
  float* data = nullptr;
  check(cudaMalloc(&data, 2 * leaves * size * sizeof(float)), "allocating");
  const auto vector_of = [&](std::size_t node) { return data + (node * size); };

  // Node n is the sum of nodes 2n and 2n + 1, so node 1 is the root.
  fatkernel::TaskQueue<Fill, Add> tasks;
  std::vector<std::size_t> task_of(2 * leaves);
  for (std::size_t node = leaves; node < 2 * leaves; ++node) {
    const auto value = static_cast<float>(node - leaves + 1);
    task_of[node] = tasks.add(Fill{vector_of(node), value}, blocks, threads);
  }
  for (std::size_t node = leaves - 1; node >= 1; --node) {
    const Add add{vector_of(2 * node), vector_of((2 * node) + 1), vector_of(node)};
    task_of[node] = tasks.add(add, blocks, threads, {task_of[2 * node], task_of[(2 * node) + 1]});
  }

  const fatkernel::PersistentKernel persistent(tasks);
  persistent.launch();

  float total = 0;
  check(cudaMemcpy(&total, vector_of(1), sizeof total, cudaMemcpyDefault), "copying");
  std::printf("the numbers from 1 to %u add up to %g\n", leaves, total);
  cudaFree(data);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
