#pragma once

#include <cstdint>
#include <string>

#include <fatkernel/exceptions.hpp>

namespace fatkernel {

/// The exit codes of both programs.
enum class ExitCode : std::uint8_t {
  success = 0,
  wrong_result = 1,
  bad_input = 2,
  no_gpu = 3,
  cuda_fault = 4,
};

/// A task wrote outside its buffers.
struct FaultError : Error {
  using Error::Error;
};

/// A run's outputs are not what they must be.
struct WrongResultError : Error {
  using Error::Error;
};

}  // namespace fatkernel
