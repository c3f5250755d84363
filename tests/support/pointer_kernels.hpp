#pragma once

#include <memory>

#include "harness/ptx/ptx.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::test {

/// tests/corpus/pointers.cu, as the build compiled it.
inline const std::shared_ptr<const ptx::Module>& pointer_kernels() {
  static const auto module = std::make_shared<const ptx::Module>(
      ptx::parse("pointers.ptx", read_file(BUILD_DIR "/tests/pointers.ptx")));
  return module;
}

}  // namespace fatkernel::test
