#include <fatkernel/error.hpp>

#include "tests/api/place.cuh"

namespace fatkernel::test {

struct Operands {
  unsigned delay;
  const Word* first;
  unsigned size;
  const Word* second;
  Word* out;
};

constexpr unsigned bulky_salts = 960;
struct Bulky {
  Word* data;
  Word salts[bulky_salts];
};

__global__ void stir_kernel(Word* data, unsigned size, unsigned delay, Word salt) {
  const unsigned place = own_place(size, delay);
  if (place < size) data[place] = mixed(data[place] + salt);
}

__global__ void blend_kernel(const Word* __restrict__ in, Word* __restrict__ out, unsigned size,
                             unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = mixed(out[place] + in[size - 1 - place]);
}

__global__ void combine_kernel(Operands operands) {
  const unsigned place = own_place(operands.size, operands.delay);
  if (place == operands.size) return;
  const Word sum = operands.first[place] + (3 * operands.second[operands.size - 1 - place]);
  operands.out[place] = mixed(operands.out[place] + sum);
}

__global__ void reverse_tiles_kernel(const Word* in, Word* out, unsigned size, unsigned delay,
                                     unsigned padding) {
  extern __shared__ Word tile[];
  const unsigned place = own_place(size, delay);
  tile[padding + threadIdx.x] = place < size ? in[place] : 0;
  __syncthreads();
  if (place < size) out[place] = mixed(out[place] + tile[padding + blockDim.x - 1 - threadIdx.x]);
}

__global__ void gather_kernel(const Word* indices, const Word* in, Word* out, unsigned size,
                              unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = mixed(out[place] + in[indices[place] % size]);
}

__global__ void assign_kernel(const Word* in, Word* out, unsigned size, unsigned delay,
                              Word kept_bits, Word set_bits) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = (mixed(in[place]) & kept_bits) | set_bits;
}

__global__ void bulky_kernel(Bulky bulky, unsigned size) {
  const unsigned place = own_place(size, 0);
  const Word salt = bulky.salts[0] + bulky.salts[bulky_salts - 1];
  if (place < size) bulky.data[place] = mixed(bulky.data[place] + salt);
}

__global__ void stray_kernel(Word* base, std::ptrdiff_t distance, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) base[distance + place] = mixed(~base[distance + place]);
}

__global__ void idle_kernel() {}

void stir(const Launch& launch, Word* data, Word salt) {
  stir_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(data, launch.size,
                                                                     launch.delay, salt);
  check(cudaGetLastError(), "launching stir");
}

void blend(const Launch& launch, const Word* in, Word* out) {
  blend_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(in, out, launch.size,
                                                                      launch.delay);
  check(cudaGetLastError(), "launching blend");
}

void combine(const Launch& launch, const Word* first, const Word* second, Word* out) {
  combine_kernel<<<dim3(1, launch.blocks()), dim3(16, launch.threads / 16), 0, launch.stream>>>(
      Operands{launch.delay, first, launch.size, second, out});
  check(cudaGetLastError(), "launching combine");
}

void reverse_tiles(const Launch& launch, const Word* in, Word* out, unsigned padding_bytes) {
  const std::size_t shared_bytes = padding_bytes + (launch.threads * sizeof(Word));
  if (shared_bytes > 48 * 1024) {
    check(cudaFuncSetAttribute(reverse_tiles_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(shared_bytes)),
          "allowing more shared memory");
  }
  reverse_tiles_kernel<<<launch.blocks(), launch.threads, shared_bytes, launch.stream>>>(
      in, out, launch.size, launch.delay, padding_bytes / sizeof(Word));
  check(cudaGetLastError(), "launching reverse_tiles");
}

void gather(const Launch& launch, const Word* indices, const Word* in, Word* out) {
  gather_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(indices, in, out,
                                                                       launch.size, launch.delay);
  check(cudaGetLastError(), "launching gather");
}

void assign(const Launch& launch, const Word* in, Word* out) {
  assign_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(in, out, launch.size,
                                                                       launch.delay, ~0U, 0);
  check(cudaGetLastError(), "launching assign");
}

void small_floats(const Launch& launch, const Word* in, Word* out) {
  constexpr Word top_of_mantissa = 0x00600000;
  constexpr Word four = 0x40800000;
  assign_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(
      in, out, launch.size, launch.delay, top_of_mantissa, four);
  check(cudaGetLastError(), "launching small_floats");
}

void stir_bulky(const Launch& launch, Word* data, Word salt) {
  Bulky bulky{data, {salt}};
  bulky.salts[bulky_salts - 1] = 2 * salt;
  bulky_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(bulky, launch.size);
  check(cudaGetLastError(), "launching stir_bulky");
}

void stray(const Launch& launch, Word* base, const Word* target) {
  stray_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(base, target - base,
                                                                      launch.size, launch.delay);
  check(cudaGetLastError(), "launching stray");
}

void idle(cudaStream_t stream) {
  idle_kernel<<<2, 64, 0, stream>>>();
  check(cudaGetLastError(), "launching idle");
}

void* stir_function() { return reinterpret_cast<void*>(stir_kernel); }

__global__ void add_atomically_kernel(Word* sums, Word salt) {
  atomicAdd(&sums[(blockIdx.x * blockDim.x) + threadIdx.x], mixed(salt + threadIdx.x));
}

void add_atomically(const Launch& launch, Word* sums, Word salt) {
  add_atomically_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(sums, salt);
  check(cudaGetLastError(), "launching add_atomically");
}

}  // namespace fatkernel::test
