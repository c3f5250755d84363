// The mixes and plans of the stress tests. Making them needs no GPU.
#pragma once

#include <vector>

#include "harness/plan/strategy.hpp"

namespace fatkernel::test {

/// From 2 to 24 built-in tasks: of any size, or on overlapping ranges, as the seed is odd or even.
Mix draw_builtin_mix(unsigned seed);

/// From 2 to 24 of the pool's tasks in any order, on random data. They repeat four neighbours,
/// since every new set of kernels has to be assembled. The pool's tasks must take any values.
Mix draw_mix_from(const Mix& pool, unsigned seed);

/// Every plan of each fixed strategy that applies, the best of `auto` by its model, and some others
/// of its own. Throws InputError if one fails the checker.
std::vector<Plan> draw_plans(const Mix& mix, const DeviceSpec& device, const FusionCosts& costs,
                             unsigned seed);

/// Four tasks in a ring of buffers, each adding 1.5 to what the one before it wrote. A run that is
/// missed, or a block that starts early, leaves the first buffer short for good. The sums are exact
/// for 1,398,101 runs. tests/stress/ring.yaml is the same in a kernel that gets spliced.
Mix builtin_ring();
inline constexpr float ring_gain_per_run = 6;

/// A ring as one launch: resident on a stream, and drawing tickets in a graph. Both are checked.
std::vector<Plan> ring_plans(const Mix& ring, const DeviceSpec& device, const FusionCosts& costs);

}  // namespace fatkernel::test
