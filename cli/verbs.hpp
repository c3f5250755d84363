// A verb that adds itself to the command line, with a callback that does its work. The others have
// their flags in main.cpp, since every file that includes CLI11 is slow to compile.
#pragma once

#include <CLI/CLI.hpp>

namespace fatkernel::cli {

void add_init(CLI::App& app);

}  // namespace fatkernel::cli
