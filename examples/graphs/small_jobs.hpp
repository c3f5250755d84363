#pragma once

#include <functional>
#include <vector>

#include "program.hpp"

namespace examples {

using Job = std::function<void(cudaStream_t)>;

/// 256 launches of seven kinds in turn, each with arrays of its own.
std::vector<Job> small_jobs(Program& program);

}  // namespace examples
