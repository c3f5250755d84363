#pragma once

#include <filesystem>
#include <string>

#include "cli/loaded_mix.hpp"
#include "frontend/run_options.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::cli {

/// What is empty was not given.
struct ExportCommand {
  MixArguments mix;
  std::filesystem::path folder;
  std::string name;
  std::string strategy;
  frontend::RunOptions options;
};

ExitCode execute(const ExportCommand& command);

}  // namespace fatkernel::cli
