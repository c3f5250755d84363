// A rough size of a launch's work, for planning when nothing may be run. It follows a few of the
// launch's threads through the PTX on the host, with the real arguments and indices but no memory.
#pragma once

#include <cstddef>
#include <memory>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

/// Of the busiest of those threads.
struct Effort {
  std::size_t instructions = 0;
  std::size_t global_bytes = 0;  ///< Read plus written.
  std::size_t cycles = 0;        ///< If it had an SM to itself, and its data were in L2.
  /// Otherwise the figures may be any greater: a loop ends on loaded data, or is too long to
  /// follow.
  bool is_bounded = true;
  bool prints = false;  ///< One of the threads calls printf, whatever memory holds.
};

class EffortEstimator {
 public:
  /// The kernel must have no refusal.
  explicit EffortEstimator(const KernelFacts& kernel);

  [[nodiscard]] Effort of(const KernelLaunch& launch) const;

 private:
  std::shared_ptr<const struct DecodedKernel> code_;
};

}  // namespace fatkernel::ptx
