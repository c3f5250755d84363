#include <cstdio>
#include <exception>

#include <fmt/core.h>

#include "cli/verbs.hpp"
#include "harness/model/errors.hpp"
#include "harness/report/version.hpp"

namespace fatkernel::cli {
namespace {

void run(int argc, char** argv) {
  CLI::App app("Finds the fastest way to run a set of GPU kernels.", "fatkernel");
  app.set_version_flag("--version", fmt::format("fatkernel {} ({})", version, commit));
  add_show(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see --help", error.what()));
  }
  if (app.get_subcommands().empty()) throw InputError("name a command; --help lists them");
}

}  // namespace
}  // namespace fatkernel::cli

int main(int argc, char** argv) {
  using fatkernel::ExitCode;
  try {
    fatkernel::cli::run(argc, argv);
    return static_cast<int>(ExitCode::success);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fatkernel: %s\n", error.what());
    return static_cast<int>(ExitCode::bad_input);
  }
}
