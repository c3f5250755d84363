#pragma once

#include <cstddef>

#include "harness/model/mix.hpp"

namespace fatkernel::test {

/// Built-in tasks over random, often overlapping ranges of a few buffers, so that they have every
/// kind of dependency, and now and then a stated edge. One seed always gives one mix.
Mix random_mix(unsigned seed, std::size_t tasks);

/// Whether `later` must wait for `earlier`, by the definition and with no cleverness.
bool conflict(const Mix& mix, TaskId earlier, TaskId later);

}  // namespace fatkernel::test
