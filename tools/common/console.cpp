#include "tools/common/console.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <string>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "harness/report/text.hpp"
#include "harness/store/signals.hpp"
#include "tools/common/exit_code.hpp"

namespace fatkernel::frontend {
namespace {

/// Why standard output first failed. A stream remembers only that it did.
int output_error = 0;

bool is_dumb_terminal() {
  const char* const kind = std::getenv("TERM");
  return kind != nullptr && std::string_view(kind) == "dumb";
}

bool shows_progress() { return isatty(STDERR_FILENO) != 0 && !is_dumb_terminal(); }

void replace_line(const std::string& text) {
  static std::atomic<bool> is_in_use = false;  // The watchdog's thread clears it too.
  if ((is_in_use || !text.empty()) && shows_progress()) {
    std::fprintf(stderr, "\r\033[K%s", text.c_str());
  }
  is_in_use = !text.empty();
}

/// CUDA's own words for some of these do not mention an address.
bool is_bad_address(const std::exception& error) {
  const auto* fault = dynamic_cast<const CudaError*>(&error);
  return fault != nullptr && (fault->code() == cudaErrorIllegalAddress ||
                              fault->code() == cudaErrorInvalidAddressSpace ||
                              fault->code() == cudaErrorMisalignedAddress);
}

void print_error(const std::exception& error) {
  print_or_go_on(stdout, "");  // A log of both streams then has the error last.
  print_message(error.what());
  if (is_bad_address(error)) {
    print_message(
        "a kernel used a bad address: check its grid, its arguments and the sizes of its buffers, "
        "or run this under compute-sanitizer to see the access");
  }
}

ExitCode run_and_report(const std::function<ExitCode()>& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    print_message("the host is out of memory");
  } catch (const std::exception& error) {
    // fmt::print throws this, and does not say which file it could not write.
    const auto* failed_call = dynamic_cast<const std::system_error*>(&error);
    if (failed_call == nullptr || std::ferror(stdout) == 0) {
      print_error(error);
      return exit_code_of(error);
    }
    output_error = failed_call->code().value();
  }
  return ExitCode::bad_input;
}

}  // namespace

bool declines_color() {
  const char* const wish = std::getenv("NO_COLOR");
  return (wish != nullptr && *wish != '\0') || is_dumb_terminal();
}

void show_progress(std::size_t done, std::size_t total, std::string_view name) {
  replace_line(fmt::format("[{}/{}] {}", done + 1, total, printable(name)));
}

void clear_progress() { replace_line(""); }

void print_message(std::string_view text) {
  clear_progress();
  // Unlike fmt::print, this does not throw if standard error is closed.
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable_lines(text).c_str());
}

void print_or_go_on(std::FILE* screen, std::string_view text) {
  const auto before = std::signal(SIGPIPE, SIG_IGN);
  const bool whole =
      std::fwrite(text.data(), 1, text.size(), screen) == text.size() && std::fflush(screen) == 0;
  if (!whole && screen == stdout && output_error == 0) output_error = errno;
  std::signal(SIGPIPE, before);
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
  std::signal(SIGXFSZ, SIG_IGN);  // So that a limit on file sizes is an error like a full disk.
  std::signal(SIGCHLD, SIG_DFL);  // If a parent ignored it, compilers' exit codes would be lost.
  static char interrupted[256] = {};
  std::snprintf(interrupted, sizeof interrupted,
                "%s%s: interrupted; no file is left half-written\n",
                shows_progress() ? "\r\033[K" : "", program_invocation_short_name);
  handle_requests_to_end(interrupted);

  const ExitCode code = run_and_report(work);
  if (std::fflush(stdout) != 0 && output_error == 0) output_error = errno;
  if (std::ferror(stdout) == 0) return static_cast<int>(code);
  print_message(fmt::format("cannot write standard output: {}",
                            output_error != 0 ? std::strerror(output_error) : "some was lost"));
  return static_cast<int>(code == ExitCode::success ? ExitCode::bad_input : code);
}

}  // namespace fatkernel::frontend
