#pragma once

#include <span>

#include "harness/model/result.hpp"

namespace fatkernel::bench {

/// Takes one mix's rows over ascending sizes. A variant pays where it is at least 1.1 times as fast
/// as `serial`. Its first row gets a note of the longest run of such sizes, in GPU and wall time.
void note_break_even(std::span<Row> rows);

}  // namespace fatkernel::bench
