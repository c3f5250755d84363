#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "harness/find/cuobjdump.hpp"
#include "harness/store/disk_cache.hpp"

namespace fatkernel {

/// A binary's device code, from the cache or else from cuobjdump. It throws as `dump_images` does.
class BinaryCode {
 public:
  BinaryCode(std::filesystem::path cuobjdump, std::filesystem::path binary, DiskCache cache);

  /// Without their texts.
  [[nodiscard]] const std::vector<DeviceImage>& images() const { return images_; }
  [[nodiscard]] std::string text_of(std::size_t image);

 private:
  [[nodiscard]] std::string current_key() const;
  [[nodiscard]] std::string key_of(std::size_t image) const;
  /// Fills `texts_` and the cache.
  std::vector<DeviceImage> dump();

  std::filesystem::path cuobjdump_;
  std::filesystem::path binary_;
  DiskCache cache_;
  std::string key_;
  std::vector<std::string> texts_;
  std::vector<DeviceImage> images_;
};

}  // namespace fatkernel
