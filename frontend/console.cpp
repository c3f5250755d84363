#include "frontend/console.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <string>

#include <fmt/core.h>
#include <unistd.h>

#include "frontend/exit_code.hpp"
#include "harness/report/text.hpp"

namespace fatkernel::frontend {
namespace {

void replace_line(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) std::fprintf(stderr, "\r\033[K%s", text.c_str());
}

}  // namespace

void show_progress(std::size_t done, std::size_t total, std::string_view name) {
  replace_line(fmt::format("[{}/{}] {}", done + 1, total, printable(name)));
}

void clear_progress() { replace_line(""); }

void print_message(std::string_view text) {
  clear_progress();
  // Unlike fmt::print, this does not throw if standard error is closed.
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable_lines(text).c_str());
}

Watchdog start_watchdog(double seconds) {
  return {seconds, [seconds](const std::string& doing) {
            std::fflush(stdout);
            print_message(
                fmt::format("{}: still running on the GPU after {} s; if it is slow and "
                            "not stuck, raise the limit with --timeout SECONDS",
                            doing, seconds));
            std::fflush(stderr);
            std::_Exit(static_cast<int>(ExitCode::cuda_fault));
          }};
}

int run_program(const std::function<ExitCode()>& work) {
  try {
    const ExitCode code = work();
    if (std::fflush(stdout) != 0 && code == ExitCode::success) {
      throw InputError(fmt::format("cannot write standard output: {}", std::strerror(errno)));
    }
    return static_cast<int>(code);
  } catch (const std::exception& error) {
    print_message(error.what());
    return static_cast<int>(exit_code_of(error));
  }
}

}  // namespace fatkernel::frontend
