// What a user of version 0.1 may write with the header-only library. Every later version must
// compile it, so never edit it: a version that adds to the interface adds a file.
#include <cuda_runtime.h>

// A user's own names, which the headers must not reach through the types of their arguments.
void check(cudaError_t code, const char* action) = delete;
int device_attribute(cudaDeviceAttr attribute) = delete;
__host__ __device__ uint3 unflatten(unsigned index, dim3 extent) = delete;
template <class... Arguments>
void launch_kernel(Arguments&&... arguments) = delete;
template <class... Arguments>
__device__ void run_body(Arguments&&... arguments) = delete;

#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <fatkernel/body.cuh>
#include <fatkernel/completion.hpp>
#include <fatkernel/dispatch.hpp>
#include <fatkernel/error.hpp>
#include <fatkernel/fat_kernel.cuh>
#include <fatkernel/persistent_kernel.cuh>

struct Plain {
  unsigned* out;

  __device__ void operator()(const fatkernel::Context& context) const {
    const uint3 thread = context.thread_idx;
    const uint3 block = context.block_idx;
    const dim3 block_dim = context.block_dim;
    const dim3 grid_dim = context.grid_dim;
    out[(block.x * block_dim.x) + thread.x] = grid_dim.x;
  }
};

struct WithEveryOption {
  struct Shared {
    unsigned first;
  };
  static constexpr int max_registers = 64;
  static constexpr bool returns_before_barrier = true;
  static constexpr bool uses_read_only_cache = false;

  Plain inner;

  __device__ void operator()(const fatkernel::Context& context, Shared& shared) const {
    if (context.thread_idx.x > 0) return;
    shared.first = *static_cast<unsigned*>(context.dynamic_shared);
    inner(context);
  }
};

static_assert(fatkernel::Body<Plain> && fatkernel::Body<WithEveryOption> && !fatkernel::Body<int>);
static_assert(std::is_base_of_v<std::runtime_error, fatkernel::CudaError>);

__global__ void own_kernel(Plain body) { body({threadIdx, blockIdx, blockDim, gridDim, nullptr}); }

void launch_alone(Plain body, cudaStream_t stream) {
  fatkernel::launch(body, 4, 32);
  fatkernel::launch(WithEveryOption{body}, {2, 2}, {8, 4}, 16, stream);
}

void launch_fat(Plain body, cudaStream_t stream) {
  using fatkernel::Dispatch;
  fatkernel::TaskList<Plain, WithEveryOption> tasks;
  tasks.add(body, 4, 32);
  tasks.add(WithEveryOption{body}, {2, 2}, {8, 4}, 16);
  const auto copy = tasks;
  fatkernel::FatKernel fat(copy);
  for (const Dispatch form :
       {Dispatch::ladder, Dispatch::range_search, Dispatch::block_table, Dispatch::automatic}) {
    fat = fatkernel::FatKernel<Plain, WithEveryOption>(tasks, form);
  }
  const auto moved = std::move(fat);
  moved.launch();
  moved.launch(stream);
}

void launch_persistent(Plain body, cudaStream_t stream) {
  fatkernel::TaskQueue<Plain, WithEveryOption> tasks;
  const std::size_t first = tasks.add(body, 4, 32);
  const std::vector<std::size_t> both = {first, tasks.add(body, 4, 32, {first})};
  tasks.add(WithEveryOption{body}, {2, 2}, {8, 4}, both, 16);
  const auto copy = tasks;
  fatkernel::PersistentKernel persistent(copy);
  const fatkernel::PersistentKernel<Plain, WithEveryOption> moved = std::move(persistent);
  moved.launch();
  moved.launch(stream);
}

bool wait_each_way(cudaStream_t stream) {
  using fatkernel::Wait;
  fatkernel::Completion completion(Wait::poll, std::chrono::milliseconds(1));
  for (const Wait way : {Wait::spin, Wait::yield, Wait::block, Wait::poll, Wait::callback}) {
    completion = fatkernel::Completion(way);
    completion.record(stream);
    std::as_const(completion).wait();
  }
  const fatkernel::Completion moved = std::move(completion);
  return moved.done() || moved.wait_for(std::chrono::seconds(1)) ||
         moved.wait_for(fatkernel::Completion::Seconds(0.5));
}

cudaError_t catch_errors() try {
  fatkernel::check(cudaDeviceSynchronize(), "waiting");
  throw fatkernel::CudaError(cudaErrorUnknown, "failing");
} catch (const fatkernel::CudaError& error) {
  return error.code();
}
