#pragma once

#include <string>
#include <vector>

#include "cli/loaded_mix.hpp"
#include "frontend/run_options.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::cli {

struct RunCommand {
  MixArguments mix;
  std::vector<std::string> sweeps;      ///< As typed.
  std::vector<std::string> strategies;  ///< Empty for all.
  frontend::RunOptions options;
};

ExitCode execute(const RunCommand& command);

}  // namespace fatkernel::cli
