// Unpacks a binary's device code with NVIDIA's cuobjdump.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace fatkernel {

/// A cubin or a module of PTX.
struct DeviceImage {
  std::size_t unit = 0;  ///< The same for all images that one compile, or one link, made.
  bool is_ptx = false;
  std::string target{};  ///< "sm_90a"
  std::string source{};  ///< Known only with -lineinfo or -G.
  std::vector<std::string> kernels{};
  std::string text{};  ///< Of PTX, with its ptxas options.
};

/// Every image, in order. Throws InputError with the cause if even one cannot be read.
std::vector<DeviceImage> dump_images(const std::filesystem::path& cuobjdump,
                                     const std::filesystem::path& binary);

}  // namespace fatkernel
