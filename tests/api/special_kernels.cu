// Kernels and launches that use more than their arguments show, or have attributes.
#include <cooperative_groups.h>

#include <fatkernel/error.hpp>

#include "tests/api/place.cuh"

namespace fatkernel::test {

__device__ Word device_words[array_words];
__constant__ Word constant_words[array_words];

__global__ void chase_kernel(Word* const* table, unsigned from, unsigned to, unsigned size,
                             unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) table[to][place] = mixed(table[to][place] + table[from][size - 1 - place]);
}

__global__ void device_variable_kernel(Word* out, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place == size) return;
  out[place] = mixed(out[place] + device_words[place]);
  device_words[place] = mixed(device_words[place] ^ out[place]);
}

__global__ void constant_variable_kernel(Word* out, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = mixed(out[place] + constant_words[place]);
}

__global__ void device_reader_kernel(Word* out, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place < size) out[place] = mixed(out[place] + device_words[size - 1 - place]);
}

__global__ void store_pointer_kernel(const Word* pointer, const Word** out) { *out = pointer; }

__global__ void tick_kernel() { device_words[threadIdx.x] = mixed(device_words[threadIdx.x] + 1); }

__global__ void reverse_grid_kernel(Word* data, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  const Word word = place < size ? data[size - 1 - place] : 0;
  cooperative_groups::this_grid().sync();
  if (place < size) data[place] = mixed(word);
}

__global__ void paired_blocks_kernel(Word* data, unsigned size, unsigned delay) {
  const unsigned place = own_place(size, delay);
  if (place == size) return;
#if __CUDA_ARCH__ >= 900
  data[place] += cooperative_groups::this_cluster().num_blocks();
#endif
  data[place] = mixed(data[place]);
}

__global__ void overlapping_kernel(Word* data, unsigned size, unsigned delay) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  const unsigned place = own_place(size, delay);
  if (place < size) data[place] = mixed(data[place] + blockDim.x);
}

namespace {

/// The grid is even, so that it divides into clusters. Parameters past a kernel's own are not read.
template <class Kernel>
void launch_with(const Launch& launch, cudaLaunchAttribute attribute, Kernel* kernel, Word* data) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3((launch.blocks() + 1) / 2 * 2);
  config.blockDim = dim3(launch.threads);
  config.stream = launch.stream;
  config.attrs = &attribute;
  config.numAttrs = 1;
  StirArguments arguments{data, launch.size, launch.delay, launch.threads};
  void* pointers[] = {static_cast<void*>(&arguments.data), &arguments.size, &arguments.delay,
                      &arguments.salt};
  check(cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), pointers),
        "launching with an attribute");
}

const void* symbol_of(Variable variable) {
  return variable == Variable::device ? device_words : constant_words;
}

}  // namespace

void chase(const Launch& launch, Word* const* table, unsigned from, unsigned to) {
  chase_kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(table, from, to, launch.size,
                                                                      launch.delay);
  check(cudaGetLastError(), "launching chase");
}

void store_pointer(cudaStream_t stream, const Word* pointer, Word* out) {
  store_pointer_kernel<<<1, 1, 0, stream>>>(pointer, reinterpret_cast<const Word**>(out));
  check(cudaGetLastError(), "launching store_pointer");
}

Word* address_of(Variable variable) {
  void* address = nullptr;
  check(cudaGetSymbolAddress(&address, symbol_of(variable)), "finding a variable");
  return static_cast<Word*>(address);
}

void copy_to(Variable variable, const Word* from, cudaStream_t stream) {
  check(
      cudaMemcpyToSymbolAsync(symbol_of(variable), from, array_bytes, 0, cudaMemcpyDefault, stream),
      "setting a variable");
}

void use_variable(const Launch& launch, Variable variable, Word* out) {
  auto* kernel = variable == Variable::device ? device_variable_kernel : constant_variable_kernel;
  kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(out, launch.size, launch.delay);
  check(cudaGetLastError(), "launching use_variable");
}

void read_variable(const Launch& launch, Variable variable, Word* out) {
  auto* kernel = variable == Variable::device ? device_reader_kernel : constant_variable_kernel;
  kernel<<<launch.blocks(), launch.threads, 0, launch.stream>>>(out, launch.size, launch.delay);
  check(cudaGetLastError(), "launching read_variable");
}

void tick(cudaStream_t stream) {
  tick_kernel<<<1, 64, 0, stream>>>();
  check(cudaGetLastError(), "launching tick");
}

bool has_sm90() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, overlapping_kernel), "asking about a kernel");
  return attributes.ptxVersion >= 90;
}

void stir_with(const Launch& launch, cudaLaunchAttribute attribute, Word* data) {
  launch_with(launch, attribute, stir_function(), data);
}

void stir_with_priority(const Launch& launch, int priority, Word* data) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributePriority;
  attribute.val.priority = priority;
  stir_with(launch, attribute, data);
}

void reverse_grid(const Launch& launch, Word* data) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  launch_with(launch, attribute, reverse_grid_kernel, data);
}

void stir_in_clusters(const Launch& launch, Word* data) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {2, 1, 1};
  launch_with(launch, attribute, paired_blocks_kernel, data);
}

void stir_overlapping(const Launch& launch, bool starts_early, Word* data) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = starts_early ? 1 : 0;
  launch_with(launch, attribute, overlapping_kernel, data);
}

__global__ void await_flag_kernel(Word* flag) {
  for (int spin = 0; spin < 2000000 && flag[0] != raised; ++spin) __threadfence();
  flag[1] = flag[0];
  flag[0] = 0;
}

__global__ void raise_flag_kernel(Word* flag) { flag[0] = raised; }

void await_flag(cudaStream_t stream, Word* flag) {
  await_flag_kernel<<<1, 1, 0, stream>>>(flag);
  check(cudaGetLastError(), "launching await_flag");
}

void raise_flag(cudaStream_t stream, Word* flag) {
  raise_flag_kernel<<<1, 1, 0, stream>>>(flag);
  check(cudaGetLastError(), "launching raise_flag");
}

}  // namespace fatkernel::test
