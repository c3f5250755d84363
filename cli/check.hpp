#pragma once

#include "cli/loaded_mix.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::cli {

struct CheckCommand {
  MixArguments mix;
  int device = 0;
  bool json = false;
};

ExitCode execute(const CheckCommand& command);

}  // namespace fatkernel::cli
