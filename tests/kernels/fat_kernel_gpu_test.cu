#include <algorithm>
#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <fatkernel/fat_kernel.cuh>

#include "tests/support/device_array.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {

// Never called, which nvcc would warn of inside the unnamed namespace.
struct CopiesItsShared {
  struct Shared {};
  __device__ void operator()(const Context& context, Shared shared) const;
};
struct NotConst {
  __device__ void operator()(const Context& context);
};

namespace {

constexpr Dispatch forms[] = {Dispatch::ladder, Dispatch::range_search, Dispatch::block_table,
                              Dispatch::automatic};

__host__ __device__ unsigned volume(dim3 d) { return d.x * d.y * d.z; }
__device__ unsigned flatten(uint3 i, dim3 d) { return (((i.z * d.y) + i.y) * d.x) + i.x; }
__device__ bool inside(uint3 i, dim3 d) { return i.x < d.x && i.y < d.y && i.z < d.z; }

/// Each thread counts itself once, at the place that its indices give.
struct CountThreads {
  unsigned* counts;
  __device__ void operator()(const Context& c) const {
    const unsigned index = (flatten(c.block_idx, c.grid_dim) * volume(c.block_dim)) +
                           flatten(c.thread_idx, c.block_dim);
    if (inside(c.block_idx, c.grid_dim) && inside(c.thread_idx, c.block_dim)) {
      atomicAdd(&counts[index], 1);
    }
  }
};

/// Fills its static and dynamic shared memory, and counts the words that other threads then find.
template <int id>
struct UseShared {
  static constexpr unsigned static_words = 10240;  // 40 KiB.
  struct Shared {
    unsigned words[static_words];
  };
  unsigned* found;
  unsigned dynamic_words;

  __device__ void operator()(const Context& c, Shared& shared) const {
    const unsigned words = static_words + dynamic_words;
    const auto word = [&](unsigned i) -> unsigned& {
      return i < static_words ? shared.words[i]
                              : static_cast<unsigned*>(c.dynamic_shared)[i - static_words];
    };
    for (unsigned i = c.thread_idx.x; i < words; i += c.block_dim.x) word(i) = i + id;
    __syncthreads();
    unsigned right = 0;
    for (unsigned i = c.thread_idx.x; i < words; i += c.block_dim.x) {
      right += word(words - 1 - i) == words - 1 - i + id ? 1 : 0;
    }
    atomicAdd(found, right);
  }
};

struct Empty {};
struct alignas(16) Awkward {
  signed char negative;
  bool flag;
  Empty empty;
  double number;
  unsigned char bytes[37];
};
struct Echo {
  Awkward value;
  Awkward* out;
  __device__ void operator()(const Context& /*context*/) const { *out = value; }
};
struct NoArguments {
  __device__ void operator()(const Context& /*context*/) const {}
};

struct LookUp {
  unsigned table[512];
  unsigned* out;
  __device__ void operator()(const Context& c) const {
    out[c.thread_idx.x] = table[c.thread_idx.x];
  }
};

struct Add {
  const unsigned* a;
  const unsigned* b;
  unsigned* sum;
  __device__ void operator()(const Context& c) const {
    if (c.thread_idx.x == 0) *sum += *a + *b;
  }
};

/// Needs well over 64 registers.
struct Hungry {
  float* data;
  __device__ void operator()(const Context& /*context*/) const {
    constexpr int size = 100;
    float values[size];
#pragma unroll
    for (int i = 0; i < size; ++i) values[i] = data[i];
    while (values[0] < data[size]) {
#pragma unroll
      for (int i = 0; i < size; ++i) values[i] *= values[(i + 1) % size];
    }
#pragma unroll
    for (int i = 0; i < size; ++i) data[i] = values[i];
  }
};

struct NotCallable {};
struct OwnsMemory : NoArguments {
  std::string text;
};
struct alignas(32) OverAligned : NoArguments {};
struct ForgetsItsShared : NoArguments {
  struct Shared {};
};
static_assert(Body<Echo> && Body<UseShared<0>> && Body<NoArguments>);
static_assert(!Body<NotCallable> && !Body<OwnsMemory> && !Body<OverAligned>);
static_assert(!Body<ForgetsItsShared> && !Body<CopiesItsShared> && !Body<NotConst>);

class FatKernelGpu : public GpuTest {};

TEST_F(FatKernelGpu, EveryVirtualIndexAppearsExactlyOnce) {
  const std::vector<std::pair<dim3, dim3>> shapes = {
      {{3, 2, 2}, 1}, {{5, 1, 3}, 33}, {{2, 3, 4}, {7, 5, 3}}, {{1, 2, 2}, 1024}, {7, {1, 32}}};
  for (const Dispatch form : forms) {
    std::vector<Array<unsigned>> counts;
    TaskList<CountThreads> tasks;
    for (const auto& [grid, block] : shapes) {
      tasks.add(CountThreads{counts.emplace_back(volume(grid) * volume(block)).data()}, grid,
                block);
    }
    const FatKernel fat(tasks, form);
    fat.launch(stream);
    for (const auto& count : counts) EXPECT_THAT(count.read(stream), testing::Each(1U));
  }
}

TEST_F(FatKernelGpu, ABodyAlsoRunsAlone) {
  const Array<unsigned> counts(std::size_t{24} * 105);
  launch(CountThreads{counts.data()}, {2, 3, 4}, {7, 5, 3}, 0, stream);
  EXPECT_THAT(counts.read(stream), testing::Each(1U));
}

TEST_F(FatKernelGpu, SharedMemoryIsOverlaidAndMayPass48KiB) {
  // Side by side, these would need more than the device has.
  const auto dynamic_words = static_cast<unsigned>((device.shared_bytes_per_sm - 49152) / 4);
  const Array<unsigned> found(3);
  TaskList<UseShared<1>, UseShared<2>> tasks;
  tasks.add(UseShared<1>{found.data(), 0}, 2, 33);
  tasks.add(UseShared<2>{found.data() + 1, 0}, 2, 256);
  tasks.add(UseShared<1>{found.data() + 2, dynamic_words}, 2, 96, std::size_t{4} * dynamic_words);
  const FatKernel fat(tasks);
  // A later, smaller one of the same type must not take back the first one's allowance.
  TaskList<UseShared<1>, UseShared<2>> smaller;
  smaller.add(UseShared<1>{nullptr, 0}, 1, 32, 10000);
  const FatKernel unused(smaller);
  fat.launch(stream);
  EXPECT_THAT(found.read(stream), testing::ElementsAre(20480, 20480, 2 * (10240 + dynamic_words)));
}

TEST_F(FatKernelGpu, ArgumentsArriveExactly) {
  Awkward sent{-100, true, {}, -0.1, {}};
  std::ranges::fill(sent.bytes, 0xa5);
  const Array<Awkward> out(1);
  TaskList<NoArguments, Echo> tasks;
  tasks.add(NoArguments{}, 1, 1);
  tasks.add(Echo{sent, out.data()}, 1, 1);
  const FatKernel fat(tasks);
  fat.launch(stream);
  const Awkward got = out.read(stream).front();
  EXPECT_EQ(got.negative, -100);
  EXPECT_TRUE(got.flag);
  EXPECT_EQ(got.number, -0.1);
  EXPECT_THAT(got.bytes, testing::Each(0xa5));
}

TEST_F(FatKernelGpu, ALargeBodyIsNotCopiedIntoEveryThread) {
  const Array<unsigned> out(512);
  LookUp body{{}, out.data()};
  std::iota(std::begin(body.table), std::end(body.table), 7);
  TaskList<LookUp> tasks;
  tasks.add(body, 1, 512);
  const FatKernel fat(tasks);
  fat.launch(stream);
  EXPECT_THAT(out.read(stream), testing::ElementsAreArray(body.table));
  const auto* kernel = reinterpret_cast<const void*>(&detail::fat_kernel<LookUp>);
  EXPECT_EQ(detail::attributes_of(kernel).localSizeBytes, 0U);
}

TEST_F(FatKernelGpu, TakesMoreTasksThanKernelParametersCouldHold) {
  constexpr unsigned count = 1500;
  std::vector<unsigned> values(count + 1);
  for (unsigned i = 0; i <= count; ++i) values[i] = i;
  const DeviceMemory input = detail::upload(std::as_bytes(std::span(values)));
  const auto* numbers = reinterpret_cast<const unsigned*>(input.get());
  for (const Dispatch form : forms) {
    const Array<unsigned> sums(count);
    TaskList<Add> tasks;
    for (unsigned i = 0; i < count; ++i) {
      tasks.add(Add{numbers + i, numbers + i + 1, sums.data() + i}, 1, 32);
    }
    const FatKernel fat(tasks, form);
    fat.launch(stream);
    const std::vector<unsigned> got = sums.read(stream);
    for (unsigned i = 0; i < count; ++i) ASSERT_EQ(got[i], (2 * i) + 1);
  }
}

TEST_F(FatKernelGpu, CanBeBuiltAndLaunchedDuringACapture) {
  const Array<unsigned> counts(64);
  TaskList<CountThreads> tasks;
  tasks.add(CountThreads{counts.data()}, 2, 32);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "starting");
  FatKernel first(tasks);
  first.launch(stream);
  const FatKernel moved = std::move(first);
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(stream, &captured), "ending");
  const Graph graph(captured);
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, captured), "instantiating");
  const GraphExec replay(instance);
  for (int i = 0; i < 3; ++i) check(cudaGraphLaunch(instance, stream), "replaying");
  EXPECT_THAT(counts.read(stream), testing::Each(3U));
}

TEST_F(FatKernelGpu, EmptyGridsRunNothing) {
  const Array<unsigned> counts(32);
  TaskList<CountThreads> tasks;
  tasks.add(CountThreads{counts.data()}, {4, 0}, 32);
  FatKernel(tasks).launch(stream);
  EXPECT_THAT(counts.read(stream), testing::Each(0U));
}

TEST_F(FatKernelGpu, SaysWhyAFusedBlockDoesNotFit) {
  TaskList<NoArguments, Hungry> tasks;
  tasks.add(NoArguments{}, 1, 1024);
  EXPECT_THAT([&] { FatKernel{tasks}; }, throws<std::invalid_argument>("hungriest body"));
  TaskList<NoArguments, Hungry> large;
  large.add(NoArguments{}, 1, 32, 1 << 20);
  EXPECT_THAT([&] { FatKernel{large}; }, throws<std::invalid_argument>("1048576 bytes of shared"));
}

}  // namespace
}  // namespace fatkernel::test
