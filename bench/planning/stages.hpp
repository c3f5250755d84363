// The CPU time and peak memory of each stage that runs on the host, from a mix file to the report.
#pragma once

#include <cstddef>

#include "bench/planning/mix_texts.hpp"

namespace fatkernel::bench {

inline constexpr const char* stages_header = "shape,tasks,stage,trace,cpu_s,peak_mb\n";

/// Prints a line for each stage, and one for their total. Nothing is cached. `peak_mb` is how far
/// the process's peak has risen since the first stage began, and `trace` is "modelled" where the
/// stage works on a made-up trace.
void measure_stages(const MixText& text, std::size_t tasks);

}  // namespace fatkernel::bench
