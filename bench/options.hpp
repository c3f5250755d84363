#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/frames.hpp"
#include "tools/common/run_options.hpp"

namespace fatkernel::bench {

struct Options : frontend::RunOptions {
  std::vector<int> devices;  ///< As typed.
  FrameSettings frames;

  [[nodiscard]] std::vector<int> study_devices() const {
    return devices.empty() ? std::vector{device, device} : devices;
  }

  // Google Benchmark's flags.
  std::string filter;
  bool list = false;
  std::string format;  ///< Empty, "console" or "json".
  std::filesystem::path benchmark_out;
  std::string benchmark_out_format = "json";

  std::string time_unit = "us";
  std::string color = "auto";
  bool tabular = true;
  std::vector<std::string> context;  ///< "key=value"

  /// Those that go to benchmark::Initialize as they are.
  std::vector<std::string> benchmark_flags;

  /// If not empty, the help or version was asked for, and printing this is all there is to do.
  std::string message;
};

/// Throws InputError for a flag that is unknown or has a bad value. Google Benchmark's flags are
/// checked here too, since it exits with 0 on some mistakes and ignores others.
Options parse_options(int argc, const char* const* argv);

}  // namespace fatkernel::bench
