// 2,000 small tasks of different sizes as one node of a CUDA graph, once with each dispatch form.
//
//   nvcc -std=c++20 -Iinclude examples/captured_swarm.cu -o /tmp/captured_swarm
#include <cstdio>
#include <exception>

#include <fatkernel/fat_kernel.cuh>

using fatkernel::check;
using fatkernel::Dispatch;

struct CountBlocks {
  unsigned* counter;

  __device__ void operator()(const fatkernel::Context& context) const {
    if (context.thread_idx.x == 0) atomicAdd(counter, 1);
  }
};

int main() try {
  constexpr unsigned task_count = 2000;
  unsigned* counters = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&counters, task_count * sizeof(unsigned)), "allocating");
  check(cudaStreamCreate(&stream), "creating a stream");
  check(cudaMemsetAsync(counters, 0, task_count * sizeof(unsigned), stream), "clearing");

  fatkernel::TaskList<CountBlocks> tasks;
  for (unsigned i = 0; i < task_count; ++i) tasks.add(CountBlocks{counters + i}, 1 + (i % 8), 32);

  for (const Dispatch form : {Dispatch::ladder, Dispatch::range_search, Dispatch::block_table}) {
    const fatkernel::FatKernel fat(tasks, form);  // It must outlive the graph's launches.
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "starting the capture");
    fat.launch(stream);
    check(cudaStreamEndCapture(stream, &graph), "ending the capture");
    check(cudaGraphInstantiate(&replay, graph), "instantiating");
    for (int i = 0; i < 10; ++i) check(cudaGraphLaunch(replay, stream), "replaying");
    check(cudaStreamSynchronize(stream), "running the graph");
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
  }

  unsigned last = 0;
  check(cudaMemcpy(&last, counters + task_count - 1, sizeof last, cudaMemcpyDefault), "copying");
  std::printf("the last task ran %u blocks: 8 in each of 30 replays\n", last);
  cudaStreamDestroy(stream);
  cudaFree(counters);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
