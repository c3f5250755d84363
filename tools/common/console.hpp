// What both programs say on standard error, and how they end.
#pragma once

#include <cstddef>
#include <cstdio>
#include <functional>
#include <string_view>

#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::frontend {

/// Whether the environment asks for no colour even on a terminal: by NO_COLOR, or TERM=dumb.
bool declines_color();

/// Replaces the terminal's current line. A log, a pipe or a dumb terminal gets no progress.
void show_progress(std::size_t done, std::size_t total, std::string_view name);
void clear_progress();

/// After the program's name.
void print_message(std::string_view text);

/// Prints and flushes. If that fails, even on a broken pipe, the program goes on and `run_program`
/// reports it at the end.
void print_or_go_on(std::FILE* screen, std::string_view text);

/// While it lives, a run on the GPU that takes over `seconds` ends the process with exit code 4.
Watchdog start_watchdog(double seconds);

/// The body of `main`. If `work` throws, it prints the error and returns that error's exit code.
/// Output that was lost is an error too, and Ctrl-C gets a message.
int run_program(const std::function<ExitCode()>& work);

}  // namespace fatkernel::frontend
