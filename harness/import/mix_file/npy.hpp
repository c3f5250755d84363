// NumPy's .npy format.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "harness/model/element.hpp"

namespace fatkernel::load {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// The default describes a raw file.
struct NpyLayout {
  std::size_t header_bytes = 0;
  bool is_big_endian = false;
  std::vector<std::size_t> fortran_shape{};  ///< Empty for C order.
};

/// `start` is the file's first bytes. Throws InputError, with a cause that calls the file "it",
/// unless the file holds a whole array of this type.
NpyLayout read_npy_header(std::string_view start, std::size_t file_bytes, ElementType type);

/// The bytes behind the header, as little-endian elements in C order.
std::vector<std::byte> npy_elements(std::vector<std::byte> stored, const NpyLayout& layout,
                                    ElementType type);

}  // namespace fatkernel::load
