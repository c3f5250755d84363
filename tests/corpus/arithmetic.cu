// Number formats, library functions, tensor cores, and the ways to name a kernel.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "common.cuh"

__global__ void half_math(const __half* in, __half* out, __half scale) {
  const unsigned i = global_index();
  out[i] = __hfma(hexp(in[i]), scale, __uint2half_rn(i % 17));
}

/// Two elements per thread.
__global__ void half2_math(const __half* in, __half* out) {
  const unsigned i = global_index();
  const __half2 pair = reinterpret_cast<const __half2*>(in)[i];
  reinterpret_cast<__half2*>(out)[i] =
      __hfma2(pair, __lowhigh2highlow(pair), __floats2half2_rn(threadIdx.x, blockIdx.x));
}

__global__ void bfloat_math(const __nv_bfloat16* in, __nv_bfloat16* out, float shift) {
  const unsigned i = global_index();
  out[i] = in[i] * __uint2bfloat16_rn(i % 13 + 1) + __float2bfloat16(shift);
}

__global__ void double_math(const double* in, double* out, double exponent) {
  const unsigned i = global_index();
  out[i] = sin(in[i] * 1e12 + i) + pow(fabs(in[i]) + 0.5, exponent);
}

/// Arguments past 105,615 take sinf's slow path, which has a table and a local array.
__global__ void large_sine(const float* in, float* out, float scale) {
  const unsigned i = global_index();
  out[i] = sinf(in[i] * scale + i);
}

/// Each warp multiplies one pair of 16 x 16 matrices.
__global__ void tensor_product(const __half* a, const __half* b, float* c) {
  namespace wmma = nvcuda::wmma;
  const unsigned first = global_index() / 32 * 256;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, static_cast<float>(blockIdx.x));
  wmma::load_matrix_sync(left, a + first, 16);
  wmma::load_matrix_sync(right, b + first, 16);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(c + first, sum, 16, wmma::mem_row_major);
}

/// Takes about 200 registers, so a block has at most 256 threads.
__global__ void many_registers(const float* in, float* out, unsigned rounds) {
  constexpr unsigned count = 184;
  const unsigned i = global_index();
  const float weight = __sinf(in[i]);
  float state[count];
#pragma unroll
  for (unsigned k = 0; k < count; ++k) state[k] = weight * (k + 1) + threadIdx.x;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; ++round) {
#pragma unroll
    for (unsigned k = 0; k < count; ++k) state[k] = fmaf(state[(k + 7) % count], weight, state[k]);
  }
  float sum = 0;
#pragma unroll
  for (const float value : state) sum = fmaf(sum, 0.99F, value);
  out[i] = sum;
}

/// Reads across blocks, by loads that bypass coherence.
__global__ void restricted(const unsigned* __restrict__ in, unsigned* __restrict__ out,
                           unsigned size) {
  const unsigned i = global_index();
  if (i < size) out[i] = blend(in[i], in[size - 1 - i]) + i;
}

__global__ void load_read_only(const unsigned* in, unsigned* out, unsigned size) {
  const unsigned i = global_index();
  if (i < size) out[i] = blend(__ldg(&in[(7 * i + 3) % size]), i);
}

/// Its bits change if a product and a sum are contracted differently.
__global__ void multiply_add(const float* in, float* out, float a, float b) {
  const unsigned i = global_index();
  const float x = in[i];
  const float product = x * a;
  const float polynomial = ((x * a + b) * x + a) * x + b;
  out[i] = (product + b) * (product - x) + polynomial * b - __fmul_rn(x, x) + x * b * i;
}

/// In place.
template <class Number>
__global__ void axpy(const Number* x, Number* y, Number a) {
  const unsigned i = global_index();
  y[i] += a * x[i];
}

template __global__ void axpy<float>(const float*, float*, float);
template __global__ void axpy<double>(const double*, double*, double);

namespace image::filters {

__global__ void smooth(const float* in, float* out, unsigned size) {
  const unsigned i = global_index();
  if (i < size) out[i] = 0.25F * (in[(i + size - 1) % size] + in[(i + 1) % size]) + 0.5F * in[i];
}

}  // namespace image::filters

extern "C" __global__ void unmangled(const unsigned* in, float* out) {
  out[global_index()] = blend(in[global_index()], global_index()) % 2000 / 1000.0F - 1;
}

// arguments.cu has a different kernel and a different table of these names.
static __constant__ unsigned table[4] = {2, 3, 5, 7};

static __global__ void look_up(unsigned* out) { out[threadIdx.x] = table[threadIdx.x % 4] + 100; }

void launch_look_up(unsigned* out) { look_up<<<1, 4>>>(out); }
