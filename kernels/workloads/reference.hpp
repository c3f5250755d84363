#pragma once

#include <cmath>
#include <cstddef>
#include <limits>

namespace fatkernel::workloads {

/// The right answer in double precision, and how far from it correct fp32 code may land.
struct Reference {
  double value;
  double error_bound;
};

inline constexpr double float_epsilon = std::numeric_limits<float>::epsilon();

/// The sum of `left(i) * right(i)` for i below `count`. Rounding errors of either sign add up like
/// a random walk, so the bound grows as sqrt(count). The worst-case bound grows as count, which on
/// long sums is wide enough to hide a missing term.
template <class Left, class Right>
Reference sum_of_products(std::size_t count, Left left, Right right) {
  double sum = 0;
  double magnitude = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double term = static_cast<double>(left(i)) * right(i);
    sum += term;
    magnitude += std::abs(term);
  }
  return {sum, (1 + std::sqrt(static_cast<double>(count))) * float_epsilon * magnitude};
}

}  // namespace fatkernel::workloads
