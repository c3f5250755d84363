#pragma once

#include <filesystem>

#include "harness/model/errors.hpp"

namespace fatkernel::cli {

struct ReportCommand {
  std::filesystem::path folder;
  std::filesystem::path output = "report.html";
};

ExitCode execute(const ReportCommand& command);

}  // namespace fatkernel::cli
