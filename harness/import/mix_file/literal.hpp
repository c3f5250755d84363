// Numbers as people write them in C++, Python and YAML.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "harness/import/mix_file/value.hpp"

namespace fatkernel::load {

/// The value of a decimal, hexadecimal or binary literal, which may have a C suffix. Nothing if the
/// text is no such literal, needs more than 64 bits, or has a leading zero and so may be meant as
/// octal.
std::optional<std::uint64_t> integer_literal(std::string_view text);

/// How much of `text`, which starts with a digit or a point, belongs to its first number.
std::size_t literal_length(std::string_view text);

struct Literal {
  Value value;
  bool looks_real;  ///< True of 1e6 too, whose value is an integer.
};

/// Throws InputError.
Literal read_literal(std::string_view written);

}  // namespace fatkernel::load
