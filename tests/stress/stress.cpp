#include "tests/stress/stress.hpp"

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include "harness/gpu/device.hpp"
#include "harness/gpu/handles.hpp"
#include "harness/model/arithmetic.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::test {
namespace {

struct MemoryUse {
  std::int64_t heap_bytes;
  std::int64_t resident_bytes;  // These include what the driver maps and pins.
  std::int64_t free_gpu_bytes;
};

MemoryUse memory_use() {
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

}  // namespace

unsigned scaled(unsigned count) {
  const char* const setting = std::getenv("FATKERNEL_STRESS_PERCENT");
  const std::string text = setting == nullptr ? "100" : setting;
  const char* const end = text.data() + text.size();
  std::size_t percent = 0;
  if (std::from_chars(text.data(), end, percent).ptr != end || percent < 1 || percent > 100) {
    throw std::runtime_error("FATKERNEL_STRESS_PERCENT must be a whole number from 1 to 100");
  }
  return divide_up(count * percent, 100);
}

Watched::Watched(const std::string& name)
    : trace_(__FILE__, __LINE__, name), watchdog_(120, [name](const std::string& /*doing*/) {
        fmt::print("{} has hung\n", name);
        std::fflush(stdout);
        std::_Exit(static_cast<int>(ExitCode::cuda_fault));
      }) {}

void expect_no_growth(const std::function<void()>& round) {
  const auto use_after = [&](unsigned rounds) {
    for (unsigned i = 0; i < rounds && !testing::Test::HasFailure(); ++i) {
      const Watched watched(fmt::format("round {} of {}", i + 1, rounds));
      round();
    }
    return memory_use();
  };
  const MemoryUse before = use_after(scaled(100));
  const MemoryUse after = use_after(scaled(1000));
  if (testing::Test::HasFailure()) return;
  const std::int64_t heap_kib = (after.heap_bytes - before.heap_bytes) / 1024;
  const std::int64_t resident_kib = (after.resident_bytes - before.resident_bytes) / 1024;
  const std::int64_t gpu_kib = (before.free_gpu_bytes - after.free_gpu_bytes) / 1024;
  fmt::print("{} rounds added {} KiB of heap, {} KiB of resident memory and {} KiB on the GPU\n",
             scaled(1000), heap_kib, resident_kib, gpu_kib);
  EXPECT_LE(heap_kib, 1024);
  EXPECT_LE(resident_kib, 16384);
  EXPECT_LE(gpu_kib, 4096);  // The driver allocates 2 MiB at a time.
}

std::vector<std::shared_ptr<void>> fill_gpu(std::size_t spare_bytes) {
  const DeviceMemory spare = spare_bytes == 0 ? nullptr : allocate(spare_bytes);
  std::vector<std::shared_ptr<void>> held;
  for (std::size_t bytes = std::size_t{1} << 30; bytes >= 512; bytes /= 2) {
    for (void* address = nullptr; cudaMalloc(&address, bytes) == cudaSuccess;) {
      held.emplace_back(address, cudaFree);
    }
  }
  cudaGetLastError();  // The failures were meant.
  return held;
}

}  // namespace fatkernel::test
