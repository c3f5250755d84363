#pragma once

#include <filesystem>

#include "harness/report/changes.hpp"

namespace fatkernel::cli {

struct CompareCommand {
  std::filesystem::path old_folder;
  std::filesystem::path new_folder;
  ChangeRules rules;
};

ExitCode execute(const CompareCommand& command);

}  // namespace fatkernel::cli
