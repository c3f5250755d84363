#include "harness/model/element.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "harness/model/element_bits.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {

std::optional<ElementType> element_type_named(std::string_view name) {
  const auto* const found = std::ranges::find(element_type_names, name);
  if (found == std::end(element_type_names)) return std::nullopt;
  return static_cast<ElementType>(found - element_type_names);
}

std::uint64_t float_bits(ElementType type, double value) { return bits::encode(type, value); }

double value_of(ElementType type, std::uint64_t bits) { return bits::decode(type, bits); }

std::string format_element(ElementType type, std::uint64_t bits) {
  const auto shortest = [](auto value) {
    std::array<char, 32> text{};
    return std::string(text.data(), std::to_chars(text.begin(), text.end(), value).ptr);
  };
  if (type == ElementType::i64) return shortest(static_cast<std::int64_t>(bits));
  if (type == ElementType::u64) return shortest(bits);
  const double value = value_of(type, bits);
  if (!is_float(type)) return shortest(static_cast<std::int64_t>(value));
  return type == ElementType::f64 ? shortest(value) : shortest(static_cast<float>(value));
}

std::vector<std::byte> contents_of(const Buffer& buffer, const Init& init) {
  if (init.kind == Init::Kind::data) return *init.data;
  const bits::Pattern pattern{buffer.type, init.kind, init.bits, stable_hash(buffer.name)};
  const std::size_t width = size_of(buffer.type);
  std::vector<std::byte> bytes(buffer.bytes());
  for (std::size_t i = 0; i < buffer.size; ++i) {
    const std::uint64_t element = pattern.at(i);
    std::memcpy(&bytes[i * width], &element, width);
  }
  return bytes;
}

}  // namespace fatkernel
