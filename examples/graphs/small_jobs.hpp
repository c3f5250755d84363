#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "program.hpp"

namespace examples {

using Job = std::function<void(cudaStream_t)>;

/// Launches of seven kinds in turn, each with arrays of its own.
std::vector<Job> small_jobs(Program& program, std::size_t job_count = 256);

}  // namespace examples
