#pragma once

#include <cstddef>
#include <set>
#include <string>

namespace fatkernel {

/// What every block of a fat kernel pays, or why there is no such kernel.
struct FusionQuote {
  std::string refusal{};  ///< Empty if the kernels can be fused.
  int registers = 0;
  std::size_t max_block_threads = 0;
};

/// The half of a fuser that strategies see.
class FusionCosts {
 public:
  virtual ~FusionCosts() = default;
  [[nodiscard]] virtual FusionQuote quote(const std::set<std::string>& kernels) const = 0;
};

}  // namespace fatkernel
