// Ways in which kernels index their arrays, for the tests of footprints.
#include <cassert>
#include <cstddef>
#include <cstdio>

#include <cuda_pipeline.h>

/// A rectangle of a row-major image.
struct Window {
  float* image;
  int pitch;
  int left, top, width, height;

  [[nodiscard]] __device__ float& at(int i) const {
    return image[((top + (i / width)) * pitch) + left + (i % width)];
  }
};

struct Choices {
  const float* in[4];
};

__device__ float totals[8];

__device__ inline int thread_in_grid() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

__device__ __noinline__ void copy_one(float* to, const float* from, int i) { to[i] = from[i + 1]; }

__device__ __noinline__ int twice(int i) { return 2 * i; }

extern "C" {

__global__ void guarded(const float* in, float* out, int size) {
  const int i = thread_in_grid();
  if (i < size) out[i] = in[i];
}

__global__ void grid_stride(const float* in, float* out, std::size_t size) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = thread_in_grid(); i < size; i += stride) out[i] = in[i];
}

__global__ void strided(float* out, int stride) { out[thread_in_grid() * stride] = 0; }

__global__ void rectangle(float* out, int pitch, int width, int height) {
  const int x = thread_in_grid();
  const int y = (blockIdx.y * blockDim.y) + threadIdx.y;
  if (x < width && y < height) out[(y * pitch) + x] = 0;
}

__global__ void clamped(const float* in, float* out, int size) {
  const int i = thread_in_grid();
  out[i] = in[max(i - 1, 0)] + in[min(i + 1, size - 1)];
}

__global__ void pack(Window window, float* out) {
  const int i = thread_in_grid();
  if (i < window.width * window.height) out[i] = window.at(i);
}

__global__ void butterfly(const float* in, float* out, int distance) {
  out[thread_in_grid()] = in[thread_in_grid() ^ distance];
}

/// For blocks of 16 x 16 threads, and square matrices.
__global__ void tiled_product(const float* a, const float* b, float* c, int side) {
  __shared__ float left[16][16];
  __shared__ float right[16][16];
  const int row = (blockIdx.y * 16) + threadIdx.y;
  const int column = (blockIdx.x * 16) + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < side; start += 16) {
    left[threadIdx.y][threadIdx.x] = a[(row * side) + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[((start + threadIdx.y) * side) + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[(row * side) + column] = sum;
}

__global__ void row_sums(const float* in, float* out, int columns) {
  const int row = thread_in_grid();
  float sum = 0;
  for (int k = 0; k < columns; ++k) sum += in[(row * columns) + k];
  out[row] = sum;
}

__global__ void between_pointers(float* out, int size) {
  for (float* place = out + threadIdx.x; place < out + size; place += blockDim.x) *place = 0;
}

__global__ void choose_input(Choices choices, float* out) {
  out[thread_in_grid()] = choices.in[blockIdx.x % 4][threadIdx.x];
}

__global__ void with_helpers(const float* in, float* out) {
  copy_one(out, in, twice(thread_in_grid()));
}

/// `bias` may be null.
__global__ void optional_bias(const float* bias, float* /*unused*/, float* out, float value) {
  out[threadIdx.x] = bias != nullptr ? bias[threadIdx.x] : value;
}

/// Their slow paths read a table and fill a local array.
__global__ void sines(const float* in, double* out) {
  const int i = thread_in_grid();
  out[i] = sinf(in[i]) + sin(static_cast<double>(in[i]));
}

__global__ void add_to_totals(const float* in) { atomicAdd(&totals[blockIdx.x], in[threadIdx.x]); }

__global__ void checked(const int* in, int* out) {
  assert(in[threadIdx.x] >= 0);
  out[threadIdx.x] = 1;
}

/// Only `size` threads read. The others fill their part of the tile with zeros.
__global__ void zero_filled(const float* in, float* out, unsigned size) {
  __shared__ float tile[32];
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4, threadIdx.x < size ? 0 : 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = tile[threadIdx.x];
}

__global__ void gather(const int* indices, const float* in, float* out) {
  out[thread_in_grid()] = in[indices[thread_in_grid()]];
}

__global__ void scatter(const int* indices, float* out) { out[indices[thread_in_grid()]] = 0; }

__global__ void where_positive(const float* in, float* out, float* always) {
  const int i = thread_in_grid();
  if (in[i] > 0) out[i] = 0;
  always[i] = 0;
}

__global__ void loaded_bound(const int* size, float* out, float* always) {
  for (int i = threadIdx.x; i < *size; i += blockDim.x) out[i] = 0;
  always[threadIdx.x] = 0;
}

__global__ void loaded_pointer(float* const* table) { table[blockIdx.x][threadIdx.x] = 0; }

__global__ void printing(float* out) {
  printf("%u\n", threadIdx.x);
  out[threadIdx.x] = 0;
}

}  // extern "C"
