// Kernels that must run unfused, each for one reason, and two ordinary ones.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "common.cuh"

namespace cg = cooperative_groups;

__global__ void produce(const unsigned* in, unsigned* out) {
  out[global_index()] = blend(in[global_index()], global_index());
}

__global__ void consume(const unsigned* in, unsigned* out) {
  out[global_index()] = blend(global_index(), in[global_index()]);
}

__global__ void grid_sync(const unsigned* in, unsigned* scratch, unsigned* out) {
  const cg::grid_group grid = cg::this_grid();
  const unsigned i = global_index();
  scratch[i] = blend(in[i], i);
  grid.sync();
  out[i] = scratch[grid.num_threads() - 1 - i];
}

#if __CUDA_ARCH__ >= 900
/// For 1-D blocks of up to 128 threads. Each block reads its partner's shared memory.
__global__ void __cluster_dims__(2, 1, 1) cluster_pair(const unsigned* in, unsigned* out) {
  __shared__ unsigned tile[128];
  const cg::cluster_group cluster = cg::this_cluster();
  tile[threadIdx.x] = in[global_index()];
  cluster.sync();
  out[global_index()] = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x];
  cluster.sync();
}
#endif

/// For blocks of 128 threads.
__global__ void wide_tile(const unsigned* in, unsigned* out) {
  __shared__ cg::block_tile_memory<128> scratch;
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block(scratch));
  out[global_index()] = cg::reduce(tile, in[global_index()], cg::plus<unsigned>());
}

__device__ unsigned add_thread(unsigned value) { return value + threadIdx.x; }
__device__ unsigned add_block(unsigned value) { return value + 1000 * blockIdx.x; }

using Operation = unsigned (*)(unsigned);
__device__ Operation operations[2] = {add_thread, add_block};

__global__ void function_pointer(const unsigned* in, unsigned* out) {
  const unsigned value = in[global_index()];
  out[global_index()] = operations[value % 2](value);
}

__device__ __noinline__ unsigned walk_tree(unsigned value, unsigned depth) {
  if (depth == 0) return value + threadIdx.x;
  return blend(walk_tree(2 * value, depth - 1), 1) * walk_tree(2 * value + 1, depth - 1) + depth;
}

__global__ void recursion(const unsigned* in, unsigned* out) {
  out[global_index()] = walk_tree(in[global_index()], in[global_index()] % 4);
}

__managed__ unsigned managed_offset = 42;

__global__ void managed_variable(const unsigned* in, unsigned* out) {
  out[global_index()] = in[global_index()] + managed_offset;
}

/// Waits until `flag`, of one element, is not 0.
__global__ void poll_flag(const unsigned* flag, const unsigned* in, unsigned* out) {
  const volatile unsigned* watched = flag;
  unsigned seen = 0;
  while (seen == 0) seen = *watched;
  out[global_index()] = blend(in[global_index()], seen);
}
