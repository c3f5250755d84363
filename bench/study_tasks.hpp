// The workloads that only the studies use, as tasks.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "bench/builtin_code.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel::bench {

Task iterate_task(std::string name, unsigned rounds, Range in, Range out, unsigned threads = 256);
/// `in` holds `hoard_inputs()` elements, and `out` one for each thread, in blocks of 256.
Task hoard_task(std::string name, bool caps_registers, std::chrono::nanoseconds duration, Range in,
                Range out);
std::size_t hoard_inputs();
/// The ranges hold rows of `width` elements.
Task view_bias_add_task(std::string name, unsigned width, Range in, Range bias, Range out);
Task scaled_sgemm_task(std::string name, int size, Range a, Range b, Range alpha, Range c);

/// Each launches what a `spin` task of one block and no length does, by `<<<>>>` or cuLaunchKernel.
LibraryCall launch_by_chevrons();
LibraryCall launch_by_driver();

/// Launches a second copy of `iterate`, in a module that nothing else uses. Under lazy loading, its
/// first launch is a true first launch.
void launch_unloaded_iterate(unsigned rounds, const float* in, float* out, std::size_t size,
                             cudaStream_t stream);

}  // namespace fatkernel::bench
