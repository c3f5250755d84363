// Ways in which kernels come by their addresses, for the tests of what a launch can reach.
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstdio>

#include <mma.h>

struct View {
  int size;
  const float* in;
  float* out;
};

struct Many {
  const float* in[6];
  std::size_t sizes[6];
};

__device__ float gain;
__constant__ float weights[4];

__device__ __noinline__ void put(float* to, const float* from) { *to = *from; }

__device__ __noinline__ float read_gain() { return gain; }
__device__ unsigned thread_number() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

extern "C" {

__global__ void scale(const float* __restrict__ in, float* out, unsigned size) {
  if (const unsigned i = thread_number(); i < size) out[i] = 2 * in[i];
}

__global__ void accumulate(const float* in, float* sum, std::size_t size) {
  for (std::size_t i = thread_number(); i < size; i += std::size_t{gridDim.x} * blockDim.x) {
    sum[i] += in[i];
  }
}

__global__ void through_view(View view) { view.out[threadIdx.x] = view.in[threadIdx.x]; }

__global__ void through_table(const __grid_constant__ Many many, float* out) {
  out[thread_number()] = many.in[blockIdx.x][threadIdx.x % many.sizes[blockIdx.x]];
}

struct Heads {
  const float* in[8];
};

__global__ void through_copy(Heads heads, const float* first, float* out) {
  heads.in[threadIdx.x % 8] = first;
  out[thread_number()] = heads.in[blockIdx.x][threadIdx.x];
}

__global__ void chase_through_copy(Heads heads, const float* const* rows, float* out) {
  heads.in[threadIdx.x % 8] = rows[0];
  out[thread_number()] = heads.in[blockIdx.x][threadIdx.x];
}

__global__ void gather(const float* in, const std::int64_t* places, float* out) {
  out[threadIdx.x] = in[places[threadIdx.x]];
}

__global__ void count(const unsigned* in, unsigned* bins) { atomicAdd(&bins[in[threadIdx.x]], 1); }

__global__ void await_flag(const int* flag) {
  while (*flag == 0) __threadfence();
}

__device__ __noinline__ int turns_until_set(
    const volatile int* flag) {  // NOLINT(misc-no-recursion)
  return *flag != 0 ? 1 : (3 * turns_until_set(flag)) ^ *flag;
}

__global__ void await_by_recursion(int* flag) { flag[1] = turns_until_set(flag); }

__global__ void either(float* one, float* other, int which) {
  (which != 0 ? one : other)[threadIdx.x] = 1;
}

__global__ void with_bias(const float* bias, float* out) {
  out[threadIdx.x] = bias != nullptr ? bias[threadIdx.x] : 0;
}

__global__ void backwards(const float* end, float* out) {
  out[threadIdx.x] = *(end - 1 - threadIdx.x);
}

__global__ void by_helper(const float* in, float* out) {
  assert(threadIdx.x < 512);
  put(out + threadIdx.x, in + threadIdx.x);
}

__global__ void staged(const float* in, float* out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = sinf(in[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void fragments(const float* in, float* out) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> tile;
  wmma::load_matrix_sync(tile, in, 16, wmma::mem_row_major);
  wmma::store_matrix_sync(out, tile, 16, wmma::mem_col_major);
}

__global__ void chase(float* const* rows, float* out) { out[threadIdx.x] = rows[blockIdx.x][0]; }

__global__ void chase_sometimes(float* const* rows, float* out, int which) {
  (which != 0 ? rows[0] : out)[threadIdx.x] = 1;
}

__global__ void chase_at_offset(char* const* rows, std::size_t offset) { rows[0][offset] = 1; }

__global__ void from_halves(unsigned high, unsigned low) {
  *__builtin_bit_cast(float*, (std::uint64_t{high} << 32) | low) = 1;
}

// nvcc copies a plain struct to local memory to index it, and reads a __grid_constant__ one in
// place.
struct Offsets {
  const float* in;
  float* out;
  int offsets[8];
};

__global__ void offset_in_copy(Offsets own) {
  const unsigned i = own.offsets[blockIdx.y] + threadIdx.x;
  own.out[i] = own.in[i];
}

__global__ void offset_in_place(const __grid_constant__ Offsets own) {
  const unsigned i = own.offsets[blockIdx.y] + threadIdx.x;
  own.out[i] = own.in[i];
}

__global__ void from_tagged(const std::uint64_t* tagged) {
  *__builtin_bit_cast(float*, *tagged >> 4) = 1;
}

__global__ void textured(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, static_cast<int>(threadIdx.x));
}

__global__ void raise_flag(volatile unsigned* flag) { *flag = 1; }

__global__ void tell_host(unsigned* flag) { atomicExch_system(flag, 1); }

__global__ void stamp(long long* time) { *time = clock64(); }

__global__ void prints(const float* in) { printf("%f\n", in[0]); }

__global__ void with_gain(float* out) { out[threadIdx.x] = gain; }

__global__ void with_weights(float* out) { out[threadIdx.x] = weights[threadIdx.x % 4]; }
__global__ void set_gain(const float* in) { gain = in[0] * weights[2]; }
__global__ void gain_by_helper(float* out) { out[threadIdx.x] = read_gain(); }
__global__ void checked(const float* in, float* out, unsigned size) {
  if (threadIdx.x >= size) printf("%u is past the end\n", threadIdx.x);
  out[threadIdx.x] = in[threadIdx.x];
}
__global__ void optional_row(const float* rows, float* out, std::size_t offset) {
  const float* row = rows != nullptr ? rows + offset : nullptr;
  out[threadIdx.x] = row != nullptr ? row[threadIdx.x] : 0;
}
__global__ void mirrored(const float* in, float* out, unsigned size) {
  out[threadIdx.x] = in[size - 1 - threadIdx.x];
}
__global__ void publish(float* data, float** table) { table[0] = data; }
__global__ void own_trigger(const float* in, float* out) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  out[threadIdx.x] = in[threadIdx.x];
}
}
