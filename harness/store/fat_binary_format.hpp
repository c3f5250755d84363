// The headers of a fat binary, and of each image in it.
#pragma once

#include <cstdint>
#include <string>

namespace fatkernel {

struct FatBinaryHeader {
  std::uint32_t magic = 0xba55ed50;
  std::uint16_t version = 1, header_bytes = 16;
  std::uint64_t bytes = 0;
};

struct ImageHeader {
  static constexpr std::uint16_t ptx = 1, cubin = 2;
  static constexpr std::uint64_t for_one_gpu = 1 << 20, for_family = 1 << 21;

  std::uint16_t kind, version;
  std::uint32_t header_bytes;
  std::uint64_t bytes;
  std::uint32_t unused[3], architecture, unused_too[2];
  std::uint64_t flags;

  [[nodiscard]] std::string target() const {
    const char* const family = (flags & for_family) != 0 ? "f" : "";
    return "sm_" + std::to_string(architecture) + ((flags & for_one_gpu) != 0 ? "a" : family);
  }
};

}  // namespace fatkernel
