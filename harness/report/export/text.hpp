// Values and names as C++ source. Whatever a user wrote stays inert text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/element.hpp"

namespace fatkernel::exporting {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Any bytes as a string literal, in pieces of at most a line.
std::string string_literal(std::string_view bytes);

/// For use inside a `//` comment. Characters that could end, extend or disguise it become spaces.
std::string inert(std::string_view text);

/// A paragraph as comment lines that start with `prefix`, without a last line end.
std::string comment(std::string_view prefix, std::string_view text);

std::string_view cpp_type(ElementType type);
std::string number_literal(ElementType type, std::uint64_t bits);

/// Items with commas between them, on indented lines that each end in a line end.
std::string list_lines(const std::vector<std::string>& items, std::string_view indent);

/// Defines a constant std::array. Each row is an element's initialiser.
std::string define_table(std::string_view type, std::string_view name,
                         const std::vector<std::string>& rows);

/// Defines a constant array of these bytes and then a zero.
std::string define_bytes(std::string_view name, std::string_view bytes);

/// Replaces each `@key@` of `text`, but none in the values.
std::string fill_in(std::string_view text, const std::map<std::string_view, std::string>& values);

/// A distinct identifier for each name, fit for a member. One that is fit already is kept, and
/// `fallback` stands in for a name with no ASCII letter or digit.
std::vector<std::string> identifiers(const std::vector<std::string>& names,
                                     std::string_view fallback);

/// An identifier that is also fit for a namespace beside the C library, CUDA and `users_names`.
std::string namespace_name(std::string_view name, const std::set<std::string>& users_names);

}  // namespace fatkernel::exporting
