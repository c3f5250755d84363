#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/model/errors.hpp"

namespace fatkernel::cli {

struct TraceCommand {
  std::filesystem::path folder;
  std::vector<std::string> names;  ///< Each is MIX or MIX/STRATEGY. Empty for all.
  std::filesystem::path output = "trace.json";
};

ExitCode execute(const TraceCommand& command);

}  // namespace fatkernel::cli
