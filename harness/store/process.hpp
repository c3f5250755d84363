// Running another program, whatever this one does with SIGCHLD, and leaving nothing behind.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/store/signals.hpp"

namespace fatkernel {

/// A new, private folder that is removed afterwards. Its path means nothing special to a shell.
/// Declare a HeldSignals before it, so that Ctrl-C does not leave it behind.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// As a shell would find it: on PATH, unless the name has a slash. The result is absolute.
std::optional<std::filesystem::path> find_program(const std::string& name);

/// A program of the CUDA toolkit: on PATH, or beside the nvcc of PATH, $CUDACXX or /usr/local/cuda.
/// Throws InputError if there is none.
std::filesystem::path find_in_toolkit(const std::string& name);

/// Text that changes when the program is replaced.
std::string identity_of(const std::filesystem::path& program);

struct ProcessResult {
  bool succeeded = false;
  std::string output{};  ///< Standard output and error, cut soon after `max_output_bytes`.
};

/// Runs `command`, which starts with a program's path, in `folder` and with `scratch` as its
/// TMPDIR. Throws InputError if it cannot be started, or if this program is asked to end.
/// The output of one that fails says so if the disk of `scratch` is nearly full.
ProcessResult run_process(const std::vector<std::string>& command,
                          const std::filesystem::path& folder, const TemporaryFolder& scratch,
                          std::size_t max_output_bytes = 1 << 20);

}  // namespace fatkernel
