// How much of a plan's copies or library calls its kernels hide.
#pragma once

#include <span>
#include <string>

#include "harness/measure/follow_up.hpp"

namespace fatkernel {

/// Times that are each taken between two events.
struct Overlap {
  double together_us;
  double kernels_us;
  double others_us;
  double nothing_us;  ///< What the events themselves cost, which is in each of the others.

  /// The share of the others' time that did not add to the kernels'. It is below 0 if they get in
  /// each other's way, and above 100 if the kernels are faster among them than alone.
  [[nodiscard]] double hidden_pct() const {
    return 100 * (1 - ((together_us - kernels_us) / (others_us - nothing_us)));
  }
};

/// Verifies a plan's two halves: running the others, the kernels and the others again must give the
/// right answer. So no kernel may need another's result by way of a copy or a library call.
void verify_halves(const Rig& rig, const Enqueue& kernels, const Enqueue& others);

/// Times each plan once more with only its kernels, and with only its other steps. Adds the columns
/// `kernels_us`, `hidden_pct` and `others_column`.
void add_overlap(const std::string& others_column, const Rig& rig,
                 std::span<const Subject> subjects);

}  // namespace fatkernel
