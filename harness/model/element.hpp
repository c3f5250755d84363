// The types that a buffer's elements and a kernel's scalars may have. A value travels as its bits,
// in the low bytes of a std::uint64_t.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fatkernel {

enum class ElementType : std::uint8_t { i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

inline constexpr std::string_view element_type_names[] = {
    "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"};

constexpr std::string_view name_of(ElementType type) {
  return element_type_names[static_cast<std::size_t>(type)];
}
constexpr std::size_t size_of(ElementType type) {
  constexpr std::size_t sizes[] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<std::size_t>(type)];
}
constexpr bool is_float(ElementType type) { return type >= ElementType::f16; }
constexpr bool is_unsigned(ElementType type) { return type >= ElementType::u8 && !is_float(type); }

std::optional<ElementType> element_type_named(std::string_view name);

/// Rounds to the nearest value of a floating-point type, which may be an infinity.
std::uint64_t float_bits(ElementType type, double value);

/// An integer of more than 53 bits is rounded.
double value_of(ElementType type, std::uint64_t bits);

/// The shortest text that stands for exactly this value.
std::string format_element(ElementType type, std::uint64_t bits);

}  // namespace fatkernel
