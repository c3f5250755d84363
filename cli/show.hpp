#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/model/errors.hpp"

namespace fatkernel::cli {

struct ShowCommand {
  std::filesystem::path folder;
  std::vector<std::string> tables;  ///< Empty for all.
  std::string cache = "both";
};

ExitCode execute(const ShowCommand& command);

}  // namespace fatkernel::cli
