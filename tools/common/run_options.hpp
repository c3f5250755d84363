#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "harness/measure/comparison.hpp"
#include "harness/runtime/contexts.hpp"

namespace fatkernel::frontend {

/// What both programs are told about a run.
struct RunOptions {
  Settings settings{.contexts = std::make_shared<ContextPool>()};
  int device = 0;
  double timeout_seconds = 10;  ///< For one run on the GPU.
  std::filesystem::path out;    ///< Empty for none.
  bool raw_traces = false;
  std::filesystem::path plan;           ///< Empty for none.
  std::vector<std::string> partitions;  ///< As typed. `settings` has what they mean.
};

}  // namespace fatkernel::frontend
