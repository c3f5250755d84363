// The kernels of tests/corpus. Their PTX and machine code are cached in the build folder, so that
// only the first test to need them waits for the compiler.
#pragma once

#include <filesystem>
#include <string>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel::test {

inline const std::filesystem::path& corpus_folder() {
  static const std::filesystem::path folder = SOURCE_DIR "/tests/corpus";
  return folder;
}

inline DiskCache test_cache() { return {BUILD_DIR "/tests/cache"}; }

struct LoadedFile {
  LoadedFile(const std::filesystem::path& path, const DeviceSpec& device)
      : file(load_mix_file(corpus_folder() / path, {.device = device, .cache = test_cache()})),
        program(file.kernels, device, test_cache()) {}

  MixFile file;
  PtxProgram program;
};

}  // namespace fatkernel::test
