// A program to be recorded, written as a user would write it. Its argument names a scene, which
// prints a digest of what it computed. Each step is an NVTX range and a profiler range too.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

namespace scenes {

constexpr int size = 1024, blocks = 4, threads = 256, step_count = 40;
constexpr std::size_t bytes = size * sizeof(float);

__device__ int own() { return static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x); }

__global__ void start(float* x, float first) { x[own()] = first + static_cast<float>(own()); }
__global__ void scale(float* x, float by) { x[own()] = __fmaf_rn(x[own()], by, 1); }
__global__ void add(const float* x, float* y) { y[own()] = __fadd_rn(y[own()], x[own()]); }

void check(int status) {
  if (status == 0) return;
  std::printf("CUDA error %d\n", status);
  std::exit(1);
}

template <class Function>
Function* from_driver(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, CUDA_VERSION, cudaEnableDefault));
  return reinterpret_cast<Function*>(address);
}
#define DRIVER(name, ...) check(from_driver<decltype(name)>(#name)(__VA_ARGS__))

float* make(int parts = 1) {
  float* x = nullptr;
  check(cudaMalloc(&x, parts * bytes));
  start<<<parts * blocks, threads>>>(x, 1);
  check(cudaDeviceSynchronize());
  return x;
}

cudaStream_t make_stream(int priority = 0) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
  return stream;
}

void repeat(const std::function<void(int)>& step) {
  for (int i = 0; i < step_count; ++i) {
    cudaProfilerStart();
    nvtxRangePushA("step");
    step(i);
    nvtxRangePop();
    cudaProfilerStop();
  }
}

void print(const std::vector<const float*>& arrays) {
  check(cudaDeviceSynchronize());
  check(cudaGetLastError());
  std::uint64_t digest = 0;
  for (const float* array : arrays) {
    std::vector<std::uint32_t> words(size);
    check(cudaMemcpy(words.data(), array, bytes, cudaMemcpyDefault));
    for (const std::uint32_t word : words) digest = (digest * 1'000'003) + word;
  }
  std::printf("%016llx\n", static_cast<unsigned long long>(digest));
}

/// Eight slices of one allocation.
void pool() {
  float* const all = make(8);
  repeat([&](int) {
    for (int i = 0; i < 8; ++i) scale<<<blocks, threads>>>(all + (i * size), 0.5F);
    add<<<blocks, threads>>>(all, all + size);
  });
  print({all, all + size, all + (7 * size)});
}

void streams() {
  float *x = make(), *y = make(), *host = nullptr;
  cudaStream_t main = make_stream(), side = make_stream(-1);
  cudaEvent_t fork = nullptr, join = nullptr;
  check(cudaEventCreate(&fork));
  check(cudaEventCreate(&join));
  check(cudaMallocHost(&host, bytes));
  repeat([&](int i) {
    host[0] = static_cast<float>(i);
    cudaMemcpyAsync(x, host, sizeof(float), cudaMemcpyHostToDevice, main);
    cudaEventRecord(fork, main);
    cudaStreamWaitEvent(side, fork);
    scale<<<blocks, threads, 0, side>>>(y, 0.5F);
    scale<<<blocks, threads, 0, main>>>(x, 0.75F);
    cudaEventRecord(join, side);
    cudaStreamWaitEvent(main, join);
    add<<<blocks, threads, 0, main>>>(x, y);
    cudaMemcpyAsync(host, y, bytes, cudaMemcpyDeviceToHost, main);
    cudaStreamSynchronize(main);
  });
  print({x, y});
}

void host_reads() {
  float *x = make(), *y = make();
  repeat([&](int) {
    scale<<<blocks, threads>>>(x, 0.5F);
    float first = 0;
    cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost);
    scale<<<blocks, threads>>>(y, 1 / first);
  });
  print({x, y});
}

struct View {
  int count;
  const float* from;
  float* to;
};
struct Link {
  Link* next;
  float* values;
};
__constant__ float* hidden;

__global__ void by_view(View view) { view.to[own()] += view.from[own() % view.count]; }
__global__ void by_list(const Link* link) {
  for (; link != nullptr; link = link->next) link->values[own()] += 1;
}
__global__ void swap_values(Link* link) {
  float* const first = link->values;
  link->values = link->next->values;
  link->next->values = first;
}
__global__ void by_constant() { hidden[own()] += 2; }
__global__ void up_to(float* begin, const float* end) {
  for (float* next = begin + threadIdx.x; next < end; next += blockDim.x) *next += 3;
}

void pointers() {
  float *x = make(), *y = make(), *first = make(), *second = make(), *far = make();
  Link* links[2] = {};
  for (Link*& link : links) check(cudaMalloc(&link, sizeof(Link)));
  const Link values[] = {{links[1], first}, {nullptr, second}};
  for (int i = 0; i < 2; ++i)
    check(cudaMemcpy(links[i], &values[i], sizeof(Link), cudaMemcpyDefault));
  check(cudaMemcpyToSymbol(hidden, static_cast<const void*>(&far), sizeof far));
  repeat([&](int) {
    by_view<<<blocks, threads>>>({7, x + 3, y});
    by_list<<<blocks, threads>>>(links[0]);
    swap_values<<<1, 1>>>(links[0]);
    by_constant<<<blocks, threads>>>();
    up_to<<<1, threads>>>(x, x + size);
  });
  print({x, y, first, second, far});
}

__constant__ float weights[4];
__device__ int counter;
__managed__ float total;
__device__ float doubled(float value) { return 2 * value; }
__device__ float (*operation)(float) = doubled;

__global__ void weigh(float* x) { x[own()] = __fadd_rn(x[own()], weights[(own() + counter) % 4]); }
__global__ void count() {
  ++counter;
  total += 1;
}
__global__ void apply(float* x) { x[own()] = operation(x[own()]) / 3; }

void symbols() {
  float *x = make(), *y = make();
  repeat([&](int i) {
    const float values[] = {1, 2, static_cast<float>(i), 4};
    cudaMemcpyToSymbolAsync(weights, values, sizeof values);
    weigh<<<blocks, threads>>>(x);
    count<<<1, 1>>>();
    apply<<<blocks, threads>>>(y);
  });
  print({x, y});
}

void several_threads() {
  const std::vector<float*> arrays = {make(), make(), make(), make()};
  repeat([&](int) {
    std::vector<std::jthread> workers;
    workers.reserve(arrays.size());
    for (float* x : arrays) {
      workers.emplace_back([x] {
        for (int i = 0; i < 4; ++i) scale<<<blocks, threads, 0, cudaStreamPerThread>>>(x, 0.5F);
        cudaStreamSynchronize(cudaStreamPerThread);
      });
    }
  });
  print({arrays.begin(), arrays.end()});
}

void driver() {
  std::string ptx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry bump(.param .u32 by, .param .u64 x) {
  .reg .b32 %r<4>; .reg .b64 %d<3>;
  ld.param.u32 %r1, [by]; ld.param.u64 %d1, [x]; cvta.to.global.u64 %d1, %d1;
  mov.u32 %r2, %tid.x; mul.wide.u32 %d2, %r2, 4; add.s64 %d1, %d1, %d2;
  ld.global.u32 %r3, [%d1]; add.u32 %r3, %r3, %r1; st.global.u32 [%d1], %r3; ret;
})";
  struct {
    unsigned by;
    float* x;
  } arguments{5, make()};
  float* const y = make();
  CUmodule module = nullptr;
  CUfunction bump = nullptr;
  DRIVER(cuModuleLoadData, &module, ptx.c_str());
  ptx.assign(ptx.size(), ' ');
  DRIVER(cuModuleGetFunction, &bump, module, "bump");
  std::size_t argument_bytes = sizeof arguments;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &argument_bytes, CU_LAUNCH_PARAM_END};
  repeat([&](int i) {
    DRIVER(cuLaunchKernel, bump, 1, 1, 1, threads, 1, 1, 0, nullptr, nullptr, extra);
    DRIVER(cuMemsetD32Async, reinterpret_cast<CUdeviceptr>(y), 0x3f801234 + i, size, nullptr);
    add<<<blocks, threads>>>(y, arguments.x);
  });
  print({arguments.x, y});
  DRIVER(cuModuleUnload, module);
}

__global__ void across_grid(float* x) {
  const float other = x[size - 1 - own()];
  cooperative_groups::this_grid().sync();
  x[own()] = other + 1;
}
__global__ void by_cluster(float* x) {
#if __CUDA_ARCH__ >= 900
  x[own()] += static_cast<float>(cooperative_groups::this_cluster().block_rank());
#else
  x[own()] += 1;
#endif
}
__global__ void through_shared(float* x, int far) {
  extern __shared__ float staged[];
  staged[far + threadIdx.x] = x[own()];
  __syncthreads();
  x[own()] = staged[far + threads - 1 - threadIdx.x] + 1;
}
__global__ void dependent(float* x) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  x[own()] += 1;
}

void attributes() {
  constexpr int shared_bytes = 60 << 10;
  float* x = make();
  cudaStream_t stream = make_stream();
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  check(cudaFuncSetAttribute(through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_bytes));
  const auto launch = [&](void (*kernel)(float*), cudaLaunchAttribute attribute, bool has_it) {
    const cudaLaunchConfig_t config{blocks, threads, 0, stream, &attribute, has_it ? 1U : 0U};
    check(cudaLaunchKernelEx(&config, kernel, x));
  };
  cudaLaunchAttribute cooperative{}, cluster{}, programmatic{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {2, 1, 1};
  programmatic.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  programmatic.val.programmaticStreamSerializationAllowed = 1;
  repeat([&](int) {
    launch(across_grid, cooperative, true);
    launch(by_cluster, cluster, major >= 9);
    through_shared<<<blocks, threads, shared_bytes, stream>>>(x, 14'000);
    launch(dependent, programmatic, major >= 9);
  });
  print({x});
}

void graph() {
  float *x = make(), *y = make();
  cudaStream_t stream = make_stream();
  const auto capture = [&](int i) {
    cudaGraph_t captured = nullptr;
    float* scratch = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cudaMallocAsync(&scratch, bytes, stream);
    start<<<blocks, threads, 0, stream>>>(scratch, static_cast<float>(i));
    add<<<blocks, threads, 0, stream>>>(scratch, x);
    cudaFreeAsync(scratch, stream);
    cudaMemsetAsync(y, 0, 16, stream);
    scale<<<blocks, threads, 0, stream>>>(y, 0.5F);
    check(cudaStreamEndCapture(stream, &captured));
    return captured;
  };
  cudaGraph_t first = capture(3);
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, first));
  check(cudaGraphDestroy(first));
  repeat([&](int) { check(cudaGraphLaunch(instance, stream)); });
  print({x, y});
}

void updated_graph() {
  float *x = make(), *y = make();
  float by = 0;
  void* arguments[] = {static_cast<void*>(&x), &by};
  const cudaKernelNodeParams kernel{
      reinterpret_cast<void*>(scale), blocks, threads, 0, arguments, nullptr};
  cudaGraph_t outer = nullptr, child = nullptr;
  cudaGraphNode_t updated = nullptr, nested = nullptr, disabled = nullptr;
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphCreate(&outer, 0));
  check(cudaGraphCreate(&child, 0));
  check(cudaGraphAddMemcpyNode1D(&nested, child, nullptr, 0, y, x, bytes / 2, cudaMemcpyDefault));
  check(cudaGraphAddChildGraphNode(&nested, outer, nullptr, 0, child));
  check(cudaGraphAddKernelNode(&updated, outer, nullptr, 0, &kernel));
  check(cudaGraphAddDependencies(outer, &updated, &nested, nullptr, 1));
  check(cudaGraphAddKernelNode(&disabled, outer, &nested, 1, &kernel));
  check(cudaGraphInstantiate(&instance, outer));
  check(cudaGraphNodeSetEnabled(instance, disabled, 0));
  repeat([&](int i) {
    by = 1 / static_cast<float>(i + 2);
    check(cudaGraphExecKernelNodeSetParams(instance, updated, &kernel));
    check(cudaGraphLaunch(instance, nullptr));
  });
  print({x, y});
}

/// The host writes managed and mapped memory between launches.
void shared_with_host() {
  float *managed = nullptr, *mapped = nullptr;
  check(cudaMallocManaged(&managed, bytes));
  check(cudaHostAlloc(&mapped, bytes, cudaHostAllocMapped));
  for (int i = 0; i < size; ++i) managed[i] = mapped[i] = 1;
  repeat([&](int i) {
    add<<<blocks, threads>>>(mapped, managed);
    cudaDeviceSynchronize();
    managed[5] = mapped[9] = static_cast<float>(i);
    add<<<blocks, threads>>>(mapped, managed);
    cudaDeviceSynchronize();
    managed[6] = static_cast<float>(i);
  });
  print({managed});
}

void map_chunk(CUdeviceptr address, std::size_t chunk) {
  CUmemAllocationProp where{};
  where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  DRIVER(cuMemCreate, &handle, chunk, &where, 0);
  DRIVER(cuMemMap, address, chunk, 0, handle, 0);
  DRIVER(cuMemSetAccess, address, chunk, &access, 1);
}

/// Memory that comes and goes, memory that is mapped in two chunks, and a pitched copy.
void allocations() {
  constexpr std::size_t chunk = 2 << 20;
  float* x = make();
  CUdeviceptr reserved = 0;
  DRIVER(cuMemAddressReserve, &reserved, 2 * chunk, 0, 0, 0);
  for (const std::size_t offset : {std::size_t{0}, chunk}) map_chunk(reserved + offset, chunk);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* const across = reinterpret_cast<float*>(reserved + chunk - (bytes / 2));
  start<<<blocks, threads>>>(across, 0);
  repeat([&](int i) {
    for (int turn = 0; turn < 2; ++turn) {
      float* scratch = nullptr;
      cudaMallocAsync(&scratch, bytes, nullptr);
      start<<<blocks, threads>>>(scratch, static_cast<float>(i + turn));
      add<<<blocks, threads>>>(scratch, across);
      cudaFreeAsync(scratch, nullptr);
    }
    cudaMemcpy2DAsync(x, 64, across, 32, 16, 3, cudaMemcpyDeviceToDevice);
  });
  print({x, across});
}

__global__ void count_up(int* numbers) { numbers[own()] = own(); }
struct Indices {
  const int* const* table;
  int first;
  unsigned padding;
};
__global__ void look_up(Indices in, float* x) {
  for (int i = own(); i < 1 << 16; i += size)
    x[own()] += static_cast<float>((*in.table)[i] - i + in.first);
}

/// Memory at a multiple of 4 GiB, whose address two indices spell, as do an integer and its
/// padding.
void indices() {
  constexpr std::size_t chunk = 2 << 20, window = std::size_t{1} << 32;
  float* x = make();
  CUdeviceptr reserved = 0;
  DRIVER(cuMemAddressReserve, &reserved, 2 * window, 0, 0, 0);
  const CUdeviceptr aligned = (reserved + window - 1) / window * window;
  map_chunk(aligned, chunk);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  int* const numbers = reinterpret_cast<int*>(aligned) + (aligned / window % 2 == 0 ? 1 : 0);
  count_up<<<(1 << 16) / threads, threads>>>(numbers);
  const int** table = nullptr;
  check(cudaMalloc(&table, sizeof numbers));
  check(cudaMemcpy(static_cast<void*>(table), static_cast<const void*>(&numbers), sizeof numbers,
                   cudaMemcpyDefault));
  repeat([&](int) {
    look_up<<<blocks, threads>>>({table, 5, static_cast<unsigned>(aligned / window)}, x);
    scale<<<blocks, threads>>>(x, 0.5F);
  });
  print({x});
}

/// Its sums share an allocation with a count.
__global__ void sum(float* into) {
  if (own() == 0) ++*reinterpret_cast<int*>(into + 8);
  atomicAdd(into + (own() % 4), 1 / static_cast<float>(own() + 1));
}

/// It prints nothing that depends on the order of its sums.
void atomics() {
  float* x = make();
  check(cudaMemset(x + 8, 0, sizeof(int)));
  repeat([&](int) { sum<<<blocks, threads>>>(x); });
  print({});
}

void once() {
  float *x = make(), *y = make();
  scale<<<blocks, threads>>>(x, 2);
  add<<<blocks, threads>>>(x, y);
  print({x, y});
  check(cudaFree(x));
  check(cudaDeviceReset());
}

void crash() {
  pool();
  std::fflush(stdout);
  std::abort();
}

void no_launch() { check(cudaFree(nullptr)); }

__global__ void sample(cudaTextureObject_t texture, float* y) {
  y[own()] += tex1Dfetch<float>(texture, own());
}

void texture() {
  float *x = make(), *y = make();
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {x, cudaCreateChannelDesc<float>(), bytes};
  const cudaTextureDesc plain{};
  cudaTextureObject_t handle = 0;
  check(cudaCreateTextureObject(&handle, &resource, &plain, nullptr));
  repeat([&](int) { sample<<<blocks, threads>>>(handle, y); });
  print({y});
}

void ipc() {
  float* x = make();
  cudaIpcMemHandle_t handle;
  check(cudaIpcGetMemHandle(&handle, x));
  repeat([&](int) { scale<<<blocks, threads>>>(x, 0.5F); });
  print({x});
}

__global__ void await(const volatile int* flag) {
  while (*flag == 0) {
  }
}

/// Its steps are queued behind a kernel that waits for the host.
void gated() {
  float* x = make();
  int* flag = nullptr;
  check(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
  scale<<<blocks, threads>>>(x, 1);  // Loading a kernel would wait for the GPU too.
  *flag = 0;
  await<<<1, 1>>>(flag);
  repeat([&](int) { scale<<<blocks, threads>>>(x, 0.5F); });
  *static_cast<volatile int*>(flag) = 1;
  print({x});
}

/// It has a range once the threads' own objects are gone.
struct Farewell {
  ~Farewell() {
    nvtxRangePushA("farewell");
    nvtxRangePop();
  }
};
const Farewell farewell;

}  // namespace scenes

int main(int count, char** words) {
  using namespace scenes;
#define SCENE(name) \
  {                 \
    #name, name     \
  }
  const std::map<std::string, void (*)()> all = {SCENE(pool),
                                                 SCENE(streams),
                                                 SCENE(host_reads),
                                                 SCENE(pointers),
                                                 SCENE(symbols),
                                                 SCENE(driver),
                                                 SCENE(several_threads),
                                                 SCENE(attributes),
                                                 SCENE(graph),
                                                 SCENE(updated_graph),
                                                 SCENE(shared_with_host),
                                                 SCENE(allocations),
                                                 SCENE(indices),
                                                 SCENE(atomics),
                                                 SCENE(once),
                                                 SCENE(crash),
                                                 SCENE(no_launch),
                                                 SCENE(texture),
                                                 SCENE(ipc),
                                                 SCENE(gated)};
  const auto scene = all.find(count > 1 ? words[1] : "");
  if (scene == all.end()) return 64;
  scene->second();
}
