// The built-in workloads as tasks of a Mix, each with its CPU reference.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "bench/builtin_code.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel::bench {

enum class Tile : std::uint8_t { small, large };

/// C is m x n, and each of its elements sums k products.
struct GemmShape {
  int m, n, k;
};

// Tasks over ranges that the caller provides. Sizes come from the ranges.
Task bias_add_task(std::string name, Range in, Range bias, Range out);
Task triad_task(std::string name, Range a, Range b, Range c);
Task saxpy_task(std::string name, Range x, Range y);
Task dot_task(std::string name, Range a, Range b, Range total);
Task sgemm_task(std::string name, Tile tile, GemmShape shape, Range a, Range b, Range c);
/// Runs one block per element of `done`.
Task spin_task(std::string name, std::chrono::nanoseconds duration, std::size_t shared_bytes,
               Range done);

}  // namespace fatkernel::bench
