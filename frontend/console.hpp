// What both programs say on standard error, and how they end.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::frontend {

/// Replaces the terminal's current line. A log or a pipe gets no progress.
void show_progress(std::size_t done, std::size_t total, std::string_view name);
void clear_progress();

/// After the program's name.
void print_message(std::string_view text);

/// While it lives, a run on the GPU that takes over `seconds` ends the process with exit code 4.
Watchdog start_watchdog(double seconds);

/// The body of `main`. If `work` throws, it prints the error and returns that error's exit code.
int run_program(const std::function<ExitCode()>& work);

}  // namespace fatkernel::frontend
