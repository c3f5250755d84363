// What the library throws, apart from CudaError in error.hpp. This header is plain C++17.
#pragma once

#include <stdexcept>

namespace fatkernel {

/// The base of every exception of fatkernel's own.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An option, a graph or a file cannot be used. The message names it and the cause.
struct InputError : Error {
  using Error::Error;
};

/// There is no GPU that this build can run on.
struct NoGpuError : Error {
  using Error::Error;
};

/// The input is valid, but this GPU, driver or library cannot do what was asked with it.
struct UnsupportedError : Error {
  using Error::Error;
};

}  // namespace fatkernel
