#include "harness/load/expression.hpp"

#include <algorithm>
#include <limits>
#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/load/line_error.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

__extension__ using Wide = __int128;

constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

std::int64_t evaluate(const std::string& text) {
  const std::int64_t indices[] = {3};
  return load::Expression(text, 1, {.params = {{"größe", 10}}, .variables = {"i"}}).value(indices);
}

TEST(Expression, FollowsC) {
  EXPECT_EQ(evaluate("2 + i * größe - 0x1F"), 1);
  EXPECT_EQ(evaluate("100 / 10 / 5 - 1 - 1"), 0);
  EXPECT_EQ(evaluate("-7 / 2"), -3);
  EXPECT_EQ(evaluate("-7 % 2"), -1);
  EXPECT_EQ(evaluate("ceil_div(-7, 2) * 10 + ceil_div(7, 2)"), -26);
  EXPECT_EQ(evaluate("min(5, i, 4) - -max(1, +2)"), 5);
  EXPECT_EQ(evaluate("-9223372036854775808 % -1"), 0);
}

TEST(Expression, SaysWhatIsWrong) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"", "expected a number or a name at the end"},
      {"1 2", "expected an operator at \"2\""},
      {"1 << 2", "expected an operator"},
      {"(1", "expected \")\""},
      {"min(1)", "expected \",\""},
      {"ceil_div(1, 2, 3)", "expected \")\""},
      {"ceildiv(1, 2)", "did you mean \"ceil_div\"?"},
      {"gröse", "unknown name \"gröse\""},
      {"2 * 1.5", "1.5 is not an integer"},
      {"0x", "not an integer"},
      {"010", "octal"},
      {"9223372036854775808", "overflows"},
      {"-9223372036854775808 / -1", "overflows"},
      {std::string(100, '(') + "1", "nested"},
      {std::string(100, '-') + "1", "nested"},
      {std::string(2000, '1'), "1000 bytes"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { evaluate(mistake.first); }, throws<load::LineError>(mistake.second));
  }
}

struct Sample {
  std::string text;
  int precedence = 2;  ///< Of its outermost operator: 0 for a sum, 1 for a product.
  std::optional<Wide> value{};
};

std::optional<Wide> apply(std::size_t operation, Wide a, Wide b) {
  if (operation == 0) return a + b;
  if (operation == 1) return a - b;
  if (operation == 2) return a * b;
  if (operation == 6) return std::min(a, b);
  if (operation == 7) return std::max(a, b);
  if (b == 0) return std::nullopt;
  if (operation == 3) return a / b;
  if (operation == 4) return a % b;
  if (b < 0) std::tie(a, b) = std::pair(-a, -b);
  return a > 0 ? (a + b - 1) / b : a / b;
}

/// With no more parentheses than it needs.
Sample random_sample(std::mt19937_64& random, int depth) {
  if (depth == 0 || random() % 4 == 0) {
    const std::int64_t leaves[] = {0,       -1,      lowest,
                                   highest, 1 << 30, static_cast<std::int64_t>(random()) >> 20};
    const std::int64_t leaf = random() % 2 == 0 ? leaves[random() % std::size(leaves)]
                                                : static_cast<std::int64_t>(random() % 40) - 20;
    return {std::to_string(leaf), 2, leaf};
  }
  const char* const signs[] = {"+", "-", "*", "/", "%", "ceil_div", "min", "max"};
  const std::size_t operation = random() % std::size(signs);
  const Sample left = random_sample(random, depth - 1);
  const Sample right = random_sample(random, depth - 1);
  Sample whole{fmt::format("{}({}, {})", signs[operation], left.text, right.text)};
  if (operation < 5) {
    whole.precedence = operation < 2 ? 0 : 1;
    const auto wrapped = [](const Sample& side, int least) {
      return side.precedence < least ? fmt::format("({})", side.text) : side.text;
    };
    whole.text = wrapped(left, whole.precedence).append(signs[operation]);
    whole.text += wrapped(right, whole.precedence + 1);
  }
  if (left.value && right.value) whole.value = apply(operation, *left.value, *right.value);
  if (whole.value && (*whole.value < lowest || *whole.value > highest)) whole.value.reset();
  return whole;
}

TEST(Expression, AgreesWithWiderArithmeticOrRefuses) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 5000; ++round) {
    const Sample sample = random_sample(random, 4);
    if (sample.value) {
      ASSERT_EQ(evaluate(sample.text), static_cast<std::int64_t>(*sample.value)) << sample.text;
    } else {
      ASSERT_THROW(evaluate(sample.text), load::LineError) << sample.text;
    }
  }
}

}  // namespace
}  // namespace fatkernel::test
