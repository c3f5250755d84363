#pragma once

#include <cstddef>

#include "bench/mix_builder.hpp"

namespace fatkernel::bench {

/// Adds `tasks` tasks whose kinds, sizes and edges are drawn at random. The seed also draws the
/// mix's character: how large its tasks tend to be, and how many wait for others. A seed that is
/// a multiple of 3 gives elementwise chains, overlapping slices and strips with halos instead.
void add_random_mix(MixBuilder& builder, unsigned seed, std::size_t tasks);

/// A task count from 2 to 200, as likely to be below 20 as above.
std::size_t random_task_count(unsigned seed);

}  // namespace fatkernel::bench
