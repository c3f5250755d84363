// Each verb adds itself to the command line, with a callback that does its work.
#pragma once

#include <CLI/CLI.hpp>

namespace fatkernel::cli {

void add_show(CLI::App& app);

}  // namespace fatkernel::cli
