#pragma once

#include <cstddef>
#include <set>
#include <string>

namespace fatkernel {

/// What a kernel takes when launched alone, and the ways in which it must not be run. Each reason
/// is empty if that way is safe.
struct KernelTraits {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
  std::string no_loop{};         ///< Why a block cannot run it and then go on to other work.
  std::string no_early_start{};  ///< Why its launch cannot begin before its inputs are written.
  /// Its blocks wait for each other, so nothing may cut the number that run at once.
  bool needs_whole_gpu = false;
  std::size_t fused_padding_bytes = 0;  ///< The shared memory that it takes in addition when fused.
  bool tracing_may_change_bits = false;  ///< Its traced form is not known to round as it does.
};

/// What every block of a fat kernel pays, or why there is no such kernel.
struct FusionCost {
  std::string refusal{};  ///< Empty if the kernels can be fused.
  int registers = 0;
  std::size_t max_block_threads = 0;
  int looping_registers = 0;  ///< See Step::keeps_loop_state.
};

/// The half of a fuser that strategies see.
class FusionCosts {
 public:
  virtual ~FusionCosts() = default;
  /// Throws InputError if there is no such kernel.
  [[nodiscard]] virtual KernelTraits traits(const std::string& kernel) const = 0;
  [[nodiscard]] virtual FusionCost fusion_cost(const std::set<std::string>& kernels) const = 0;
  /// Whether its kernels can take part in programmatic dependent launch, and prefetch.
  [[nodiscard]] virtual bool overlaps_launches() const = 0;
  /// Whether a step may have a coarsening.
  [[nodiscard]] virtual bool coarsens() const { return false; }
};

}  // namespace fatkernel
