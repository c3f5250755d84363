// Files of elements: NumPy's .npy, or raw little-endian bytes. Every error is an InputError that
// names the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "harness/model/element.hpp"

namespace fatkernel::load {

/// The default describes a raw file.
struct NpyLayout {
  std::size_t header_bytes = 0;
  bool is_big_endian = false;
  std::vector<std::size_t> fortran_shape{};  ///< Empty for C order.
};

struct DataFile {
  std::filesystem::path path{};
  ElementType type = ElementType::f32;
  std::size_t data_bytes = 0;
  NpyLayout layout{};
  /// Why it may not hold plain elements. Empty for a .npy, .bin or .raw file.
  std::string_view doubt{};
};

/// Reads only the file's start. Throws for a .npy file of another type, for numbers in text, and
/// for over 4 GiB.
DataFile inspect_data_file(const std::filesystem::path& path, ElementType type);

/// Throws unless the file holds whole elements. One that is in doubt must hold exactly `size`.
void require_elements(const DataFile& file, std::optional<std::size_t> size);

/// Little-endian, and in C order.
std::vector<std::byte> read_data(const DataFile& file);

}  // namespace fatkernel::load
