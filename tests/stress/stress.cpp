#include "tests/stress/stress.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/runtime/handles.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel::test {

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
