// Whether repeating some work keeps memory.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <malloc.h>
#include <unistd.h>

#include "harness/runtime/device.hpp"
#include "tests/stress/stress.hpp"

namespace fatkernel::test {
namespace {

constexpr unsigned stretches = 10;
constexpr unsigned late_stretches = stretches / 2;
constexpr unsigned rounds_per_stretch = 100;
constexpr unsigned smallest_block_bytes = 32;

struct MemoryUse {
  std::int64_t heap_bytes;
  std::int64_t resident_bytes;  // These include what the driver maps and pins.
  std::int64_t free_gpu_bytes;
};

/// glibc keeps up to seven freed blocks of each small size for a thread, some 240 KB in all, and
/// counts them as in use. A full cache adds the same to every reading.
void fill_thread_cache() {
  for (std::size_t bytes = 24; bytes <= 1032; bytes += 16) {
    std::array<std::vector<char>, 16> blocks;
    for (std::vector<char>& block : blocks) block.resize(bytes);
  }
}

MemoryUse memory_use() {
  fill_thread_cache();
  malloc_trim(0);
  const struct mallinfo2 heap = mallinfo2();
  std::int64_t pages = 0;
  std::int64_t resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages >> resident_pages)) {
    throw std::runtime_error("cannot read /proc/self/statm");
  }
  return {static_cast<std::int64_t>(heap.uordblks + heap.hblkhd), resident_pages * getpagesize(),
          static_cast<std::int64_t>(free_device_bytes())};
}

struct Growth {
  MemoryUse before;
  MemoryUse after;
  std::array<std::int64_t, stretches> heap_gains;

  [[nodiscard]] std::int64_t late_heap_bytes() const {
    return std::reduce(heap_gains.end() - late_stretches, heap_gains.end());
  }
};

Growth measure_growth(const std::function<void()>& round) {
  unsigned done = 0;
  const auto use_after_stretch = [&] {
    for (unsigned i = 0; i < scaled(rounds_per_stretch) && !testing::Test::HasFailure(); ++i) {
      const Watched watched(fmt::format("round {}", ++done));
      round();
    }
    return memory_use();
  };
  Growth growth{};
  growth.before = growth.after = use_after_stretch();
  for (std::int64_t& gain : growth.heap_gains) {
    const std::int64_t earlier = growth.after.heap_bytes;
    growth.after = use_after_stretch();
    gain = growth.after.heap_bytes - earlier;
  }
  return growth;
}

}  // namespace

void expect_no_growth(const std::function<void()>& round) {
  const Growth growth = measure_growth(round);
  if (testing::Test::HasFailure()) return;

  const auto& [before, after, heap_gains] = growth;
  const std::int64_t heap_kib = (after.heap_bytes - before.heap_bytes) / 1024;
  const std::int64_t resident_kib = (after.resident_bytes - before.resident_bytes) / 1024;
  const std::int64_t gpu_kib = (before.free_gpu_bytes - after.free_gpu_bytes) / 1024;
  fmt::print("{} rounds added {} KiB of heap, {} KiB of resident memory and {} KiB on the GPU\n",
             stretches * scaled(rounds_per_stretch), heap_kib, resident_kib, gpu_kib);
  fmt::print("each tenth of them added these bytes of heap: {}\n", fmt::join(heap_gains, " "));
  EXPECT_LE(heap_kib, 1024);
  EXPECT_LE(resident_kib, 16384);
  EXPECT_LE(gpu_kib, 4096);  // The driver allocates 2 MiB at a time.

  // Losing one block in each round would add twice what is allowed.
  EXPECT_LE(growth.late_heap_bytes(),
            late_stretches * rounds_per_stretch * smallest_block_bytes / 2)
      << "the heap keeps growing";
}

}  // namespace fatkernel::test
