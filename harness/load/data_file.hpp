// Files of elements: NumPy's .npy, or raw little-endian bytes. Every error is an InputError that
// names the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

#include "harness/model/element.hpp"

namespace fatkernel::load {

struct DataFile {
  std::filesystem::path path{};
  std::size_t header_bytes = 0;
  std::size_t data_bytes = 0;
};

/// Reads no more than the header. Throws unless the file holds whole elements of this type, and at
/// most 4 GiB.
DataFile inspect_data_file(const std::filesystem::path& path, ElementType type);

std::vector<std::byte> read_data(const DataFile& file);

}  // namespace fatkernel::load
