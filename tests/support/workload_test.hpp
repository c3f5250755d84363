#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "bench/mix_builder.hpp"
#include "tests/support/gpu_test.hpp"

namespace fatkernel::test {

/// Each input ends where its buffer does, and each output has a margin, so that memcheck catches a
/// stray read and the verifier a stray write.
class WorkloadTest : public GpuTest {
 protected:
  Range input(std::size_t size, std::size_t offset) {
    return {builder.input(next_name(), offset + size).buffer, offset, size};
  }
  Range output(std::size_t size, std::size_t offset) {
    builder.mix.buffers.push_back({next_name(), offset + size + 300});
    return {builder.mix.buffers.size() - 1, offset, size};
  }
  void add(Task task) { builder.mix.tasks.push_back(std::move(task)); }
  [[nodiscard]] std::string next_name() const {
    return "buffer" + std::to_string(builder.mix.buffers.size());
  }

  bench::MixBuilder builder;
};

}  // namespace fatkernel::test
