// Unpacks device code with NVIDIA's cuobjdump.
#pragma once

#include <string>

#include "harness/model/errors.hpp"

namespace fatkernel {

struct NoCuobjdumpError : InputError {
  NoCuobjdumpError() : InputError("there is no cuobjdump") {}
};

// Each takes a fat binary of one image, and throws InputError with the cause if it fails.

/// The text, with its ptxas options.
std::string unpack_ptx(const std::string& fat_binary);
std::string unpack_cubin(const std::string& fat_binary);

}  // namespace fatkernel
