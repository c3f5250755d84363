#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace fatkernel {

/// The exit codes of both programs.
enum class ExitCode : std::uint8_t {
  success = 0,
  wrong_result = 1,
  bad_input = 2,
  no_gpu = 3,
  cuda_fault = 4,
};

/// A flag, file or folder that the user gave cannot be used.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// There is no GPU that this build can run on.
struct NoGpuError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// This GPU or driver cannot run a strategy, so it is skipped.
struct UnsupportedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A task wrote outside its buffers.
struct FaultError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A run's outputs are not what they must be.
struct WrongResultError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace fatkernel
