// What a kernel can be given: arguments of every kind, and variables of its module.
#include <cstdio>

#include "common.cuh"

/// For one thread. `out` has eight elements.
__global__ void integer_scalars(char tiny, long long wide, short small, bool yes, bool no,
                                unsigned char byte, int whole, unsigned short half_word,
                                long long* out) {
  out[0] = tiny * 1LL;
  out[1] = wide;
  out[2] = small;
  out[3] = yes ? 11 : 22;
  out[4] = no ? 11 : 22;
  out[5] = byte;
  out[6] = whole;
  out[7] = half_word;
}

/// For one thread. `out` has six elements.
__global__ void real_scalars(float single, float4 vector, double wide, double* out) {
  out[0] = single;
  out[1] = vector.x;
  out[2] = vector.y;
  out[3] = vector.z;
  out[4] = vector.w;
  out[5] = wide;
}

struct alignas(16) Padded {
  signed char tiny;
  short small;
  float single;
  double wide;
};

/// For one thread. `out` has six elements.
__global__ void aligned_struct(short before, Padded padded, short after, double* out) {
  out[0] = before;
  out[1] = padded.tiny;
  out[2] = padded.small;
  out[3] = padded.single;
  out[4] = padded.wide;
  out[5] = after;
}

struct Weighing {
  const unsigned* inputs[2];
  unsigned* out;
  unsigned weights[5];
  unsigned shift;
};

__global__ void struct_of_pointers(Weighing job) {
  const unsigned i = global_index();
  const unsigned value = job.inputs[i % 2][i];
  job.out[i] = blend(value, job.weights[value % 5]) + job.shift;
}

/// A parameter is the thread's own copy, so writing to it shows nowhere else.
__global__ void modified_struct(Weighing job) {
  const unsigned i = global_index();
  job.weights[i % 5] += job.inputs[0][i];
  job.out[i] = blend(job.weights[job.inputs[1][i] % 5], job.shift + i);
}

struct Polynomial {
  unsigned terms;
  unsigned coefficients[5];
};

__device__ __noinline__ unsigned evaluate(const Polynomial& polynomial, unsigned x) {
  unsigned value = 0;
  for (unsigned k = 0; k < polynomial.terms; ++k) value = value * x + polynomial.coefficients[k];
  return value;
}

__global__ void grid_constant(const unsigned* in, unsigned* out,
                              const __grid_constant__ Polynomial polynomial) {
  out[global_index()] = evaluate(polynomial, in[global_index()] + global_index());
}

struct Empty {};

/// For one thread.
__global__ void empty_struct(Empty /*first*/, int value, Empty /*second*/, int* out) {
  *out = value;
}

/// `bias` may be null.
__global__ void optional_bias(const unsigned* in, const unsigned* bias, unsigned* out) {
  const unsigned i = global_index();
  out[i] = blend(in[i], bias == nullptr ? i : bias[i]);
}

/// In place.
__global__ void add_wide(unsigned long long* values, unsigned long long step) {
  values[global_index()] += step * global_index();
}

__device__ unsigned stamps[128];

/// For up to 128 threads in all.
__global__ void no_arguments() {
  stamps[global_index()] = blend(stamps[global_index()], blend(blockIdx.x, threadIdx.x));
}

__global__ void read_stamps(unsigned* out) { out[global_index()] = stamps[global_index() % 128]; }

__constant__ unsigned primes[6] = {2, 3, 5, 7, 11, 13};
__constant__ float taps[3];  // Set by the mix file.

__global__ void initialised_constant(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  out[i] = blend(primes[in[i] % 6], i);
}

__global__ void convolve(const float* in, float* out, unsigned size) {
  const unsigned i = global_index();
  if (i >= size) return;
  out[i] = taps[0] * in[(i + size - 1) % size] + taps[1] * in[i] + taps[2] * in[(i + 1) % size];
}

__device__ unsigned substitutes[16];  // Set by the mix file.

__global__ void substitute(const unsigned* in, unsigned* out) {
  const unsigned i = global_index();
  out[i] = blend(substitutes[in[i] % 16], i);
}

__device__ unsigned counter = 1000;

__global__ void count_threads(unsigned weight) { atomicAdd(&counter, weight); }

/// For one thread.
__global__ void take_count(unsigned* out) {
  *out = counter;
  counter /= 2;
}

__device__ unsigned targets[4] = {10, 20, 30, 40};
__device__ unsigned* second_target = &targets[1];

/// For four threads.
__global__ void raise_targets(unsigned step) { targets[threadIdx.x] += step; }

/// For three threads.
__global__ void follow_pointer(unsigned* out) { out[threadIdx.x] = second_target[threadIdx.x]; }

// arithmetic.cu has a different kernel and a different table of these names.
static __constant__ unsigned table[4] = {1, 4, 9, 16};

static __global__ void look_up(unsigned* out) { out[threadIdx.x] = table[threadIdx.x % 4] * 2; }

int main() {
  unsigned* out = nullptr;
  if (cudaMallocManaged(&out, 4 * sizeof(unsigned)) != cudaSuccess) return 1;
  look_up<<<1, 4>>>(out);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  std::printf("%u %u %u %u\n", out[0], out[1], out[2], out[3]);
  return cudaFree(out) == cudaSuccess ? 0 : 1;
}
