#include "harness/find/binary_code.hpp"

#include <optional>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/store/process.hpp"

namespace fatkernel {
namespace {

/// Two lines for each image.
std::string write_index(const std::vector<DeviceImage>& images) {
  std::string index;
  for (const DeviceImage& image : images) {
    index += fmt::format("{}\n{} {:d} {} {}\n", image.source, image.unit, image.is_ptx,
                         image.target, fmt::join(image.kernels, " "));
  }
  return index;
}

std::vector<DeviceImage> read_index(const std::string& index) {
  std::vector<DeviceImage> images;
  std::istringstream lines(index);
  for (std::string source, line; std::getline(lines, source) && std::getline(lines, line);) {
    std::istringstream words(line);
    DeviceImage& image = images.emplace_back(DeviceImage{.source = source});
    words >> image.unit >> image.is_ptx >> image.target;
    for (std::string kernel; words >> kernel;) image.kernels.push_back(kernel);
  }
  return images;
}

}  // namespace

BinaryCode::BinaryCode(std::filesystem::path cuobjdump, std::filesystem::path binary,
                       DiskCache cache)
    : cuobjdump_(std::move(cuobjdump)),
      binary_(std::move(binary)),
      cache_(std::move(cache)),
      key_(current_key()) {
  const std::optional<std::string> index = cache_.find(key_);
  images_ = index ? read_index(*index) : dump();
}

std::string BinaryCode::text_of(std::size_t image) {
  if (texts_.empty()) {
    if (std::optional<std::string> known = cache_.find(key_of(image))) return std::move(*known);
    dump();
  }
  return texts_.at(image);
}

std::string BinaryCode::current_key() const {
  return fmt::format("device code 1\n{}\n{}", identity_of(cuobjdump_), identity_of(binary_));
}

std::string BinaryCode::key_of(std::size_t image) const {
  return fmt::format("{}\n{}", key_, image);
}

std::vector<DeviceImage> BinaryCode::dump() {
  std::vector<DeviceImage> images = dump_images(cuobjdump_, binary_);
  if (current_key() != key_) throw InputError("it was replaced while it was read");
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (images[i].is_ptx) cache_.store(key_of(i), images[i].text);
    texts_.push_back(std::exchange(images[i].text, ""));
  }
  cache_.store(key_, write_index(images));
  return images;
}

}  // namespace fatkernel
