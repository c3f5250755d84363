#pragma once

#include <span>

#include "harness/model/result.hpp"

namespace fatkernel::bench {

/// Takes one mix's rows over ascending sizes. For each variant, and for GPU and wall time apart, it
/// notes the row from which on the variant is at least 1.1 times as fast as `serial` at every size.
void note_break_even(std::span<Row> rows);

}  // namespace fatkernel::bench
