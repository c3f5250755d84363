#include "harness/model/element.hpp"

#include <algorithm>
#include <cstring>

#include <gmock/gmock.h>

#include "harness/model/mix.hpp"

namespace fatkernel {
namespace {

std::vector<double> values_of(ElementType type, Init::Kind kind, const char* name = "x") {
  const Buffer buffer{.name = name, .size = 20'000, .type = type};
  const std::vector<std::byte> bytes = contents_of(buffer, {kind});
  std::vector<double> values;
  for (std::size_t at = 0; at < bytes.size(); at += size_of(type)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], size_of(type));
    values.push_back(value_of(type, bits));
  }
  return values;
}

TEST(Element, RandomValuesFillTheirRangeAndNeverReachItsEnd) {
  for (const std::string_view name : element_type_names) {
    const ElementType type = *element_type_named(name);
    const auto [least, most] = std::ranges::minmax(values_of(type, Init::Kind::random));
    EXPECT_NEAR(least, is_float(type) ? -0.995 : 0, 0.0051) << name;
    EXPECT_LT(most, is_float(type) ? 1 : 100) << name;
    EXPECT_GE(most, is_float(type) ? 0.99 : 99) << name;
    EXPECT_EQ(values_of(type, Init::Kind::iota)[100], 100) << name;
  }
  EXPECT_NE(values_of(ElementType::f32, Init::Kind::random, "x"),
            values_of(ElementType::f32, Init::Kind::random, "y"));
}

TEST(Element, ValuesAreRoundedAndPrintedByTheirType) {
  EXPECT_EQ(float_bits(ElementType::f16, 1.5), 0x3e00);
  EXPECT_EQ(float_bits(ElementType::bf16, -2), 0xc000);
  EXPECT_EQ(format_element(ElementType::f32, float_bits(ElementType::f32, 0.1)), "0.1");
  EXPECT_EQ(format_element(ElementType::i8, 0xfe), "-2");
  EXPECT_EQ(format_element(ElementType::u32, 4'000'000'000), "4000000000");
  EXPECT_EQ(format_element(ElementType::u64, ~std::uint64_t{0}), "18446744073709551615");
}

}  // namespace
}  // namespace fatkernel
