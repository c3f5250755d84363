#include "harness/import/mix_file/expression.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

__extension__ using Wide = __int128;

constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

const load::Scope& test_scope() {
  static const load::Scope scope = [] {
    const load::Node params = load::parse_yaml(
        "{größe: 10, n: 8, dt: 1/n, steps: 1/dt, many: 1e6, saved: 1000.0, rate: 0.5, fast: true}");
    load::Scope made = load::read_params(params, {});
    made.variables = {"i"};
    return made;
  }();
  return scope;
}

constexpr std::int64_t indices[] = {3};

std::int64_t evaluate(const std::string& text) {
  return load::Expression(text, 1, test_scope()).value(indices);
}

double evaluate_real(const std::string& text) {
  const load::Expression expression(text, 1, test_scope());
  return load::real_of(expression.evaluate(load::Wanted::real, indices)).wide;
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

TEST(Expression, TakesIntegersAsPeopleTypeThem) {
  const std::pair<std::string, std::int64_t> cases[] = {
      {"1e6", 1'000'000},
      {"1.5E+6", 1'500'000},
      {"1000000.0", 1'000'000},
      {"9.007199254740993e15", 9'007'199'254'740'993},
      {"1_000", 1000},
      {"1'000'000ull", 1'000'000},
      {"0xFF_FF + 0b1_0", 65'537},
      {"0x1e+2", 32},
      {"1 << 20", 1 << 20},
      {"1<<2+1", 8},
      {"-9 >> 1", -5},
      {"(1 << 63) - 1", highest},
      {"2**20", 1 << 20},
      {"-2 ** 3 ** 2", -512},
      {"n ** (1 / 3)", 2},
      {"(many + 255) / 256", 3907},
      {"(saved + 255) / 256", 4},
      {"1.5 * n", 12},
      {"i / 2 * 2.0", 3},
      {"ceil(größe / 4) * 100 + floor(-größe / 4) * 10 + round(größe / 4)", 273},
      {"-7 // 2", -4},
      {"7 // -2", -4},
      {"7.5 // rate", 15},
      {"round(steps)", 8},
      {"dt", 0}};
  for (const auto& [text, value] : cases) EXPECT_EQ(evaluate(text), value) << text;
}

TEST(Expression, KeepsFractionsWhereARealIsWanted) {
  const std::pair<std::string, double> cases[] = {
      {"1/n", 0.125},
      {"dt", 0.125},
      {"steps", 8},
      {"-dt * i / 2", -0.1875},
      {"0.1 + 0.2", 0.1 + 0.2},
      {"1e-3 * rate + 2.5f", (1e-3 * 0.5) + 2.5},
      {"1 / sqrt(n)", 1 / std::sqrt(8.0)},
      {"2 ** -i + pow(4, rate)", 2.125},
      {"exp(0) + log(1) + log2(n) + sin(0) + cos(0) + abs(-rate)", 5.5},
      {"1e18 * 100", 1e20},
      {"min(dt, rate)", 0.125},
      {"größe // 4", 2},
      {"5.5 % 2", 1.5},
      {"i / 2 % 2", 1},
      {"ceil_div(größe / 4, 2)", 1}};
  for (const auto& [text, value] : cases) EXPECT_EQ(evaluate_real(text), value) << text;
  EXPECT_TRUE(std::signbit(evaluate_real("-0e0")));
}

TEST(Expression, SaysWhatIsWrong) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"", "expected a number or a name at the end"},
      {"1 2", "expected an operator at \"2\""},
      {"1 < 2", "expected an operator"},
      {"2^20", "2 ** 20"},
      {"1 << 64", "overflows"},
      {"1 << -1", "1 cannot be shifted by -1 bits"},
      {"1.5 << 1", "1.5 cannot be shifted"},
      {"3 ** 1000", "overflows"},
      {"1e300 * 1e300", "overflows f64"},
      {"9007199254740993.0 * 2", "too great to be exact"},
      {"1.0 / 0", "division by zero"},
      {"steps", "in \"1/dt\": division by zero"},
      {"sqrt(-n)", "-8 has no square root"},
      {"fast + 1", "fast is a bool"},
      {"1__0", "1__0 is not a number"},
      {"(1", "expected \")\""},
      {"min(1)", "expected \",\""},
      {"ceil_div(1, 2, 3)", "expected \")\""},
      {"ceildiv(1, 2)", "did you mean \"ceil_div\"?"},
      {"gröse", "unknown name \"gröse\""},
      {"i * 1.5", "4.5 is not an integer"},
      {"0x", "not a number"},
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
  if (Wide product = 0; operation == 2) {
    return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
  }
  if (operation == 7) return std::min(a, b);
  if (operation == 8) return std::max(a, b);
  if (b == 0) return std::nullopt;
  if (operation == 3) return a / b;
  if (operation == 4) return a % b;
  if (b < 0) std::tie(a, b) = std::pair(-a, -b);
  if (operation == 5) return a < 0 ? (a - b + 1) / b : a / b;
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
  const char* const signs[] = {"+", "-", "*", "/", "%", "//", "ceil_div", "min", "max"};
  const std::size_t operation = random() % std::size(signs);
  const Sample left = random_sample(random, depth - 1);
  const Sample right = random_sample(random, depth - 1);
  Sample whole{fmt::format("{}({}, {})", signs[operation], left.text, right.text)};
  if (operation < 6) {
    whole.precedence = operation < 2 ? 0 : 1;
    const auto wrapped = [](const Sample& side, int least) {
      return side.precedence < least ? fmt::format("({})", side.text) : side.text;
    };
    whole.text = wrapped(left, whole.precedence).append(signs[operation]);
    whole.text += wrapped(right, whole.precedence + 1);
  }
  if (left.value && right.value) whole.value = apply(operation, *left.value, *right.value);
  if (whole.value && (*whole.value < lowest || *whole.value >= Wide{1} << 64)) whole.value.reset();
  return whole;
}

TEST(Expression, AgreesWithWiderArithmeticOrRefuses) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 5000; ++round) {
    const Sample sample = random_sample(random, 4);
    if (sample.value && *sample.value <= highest) {
      ASSERT_EQ(evaluate(sample.text), static_cast<std::int64_t>(*sample.value)) << sample.text;
    } else {
      ASSERT_THROW(evaluate(sample.text), load::LineError) << sample.text;
    }
  }
}

/// Small integers keep every step of the oracle exact or rounded once.
std::pair<std::string, double> random_real_sample(std::mt19937_64& random, int depth) {
  if (depth == 0) {
    const std::pair<std::string, double> leaves[] = {
        {"3", 3}, {"7", 7}, {"n", 8}, {"i", 3}, {"dt", 0.125}, {"0.1", 0.1}, {"2e1", 20}};
    return leaves[random() % std::size(leaves)];
  }
  const auto [left, a] = random_real_sample(random, depth - 1);
  const auto [right, b] = random_real_sample(random, static_cast<int>(random() % depth));
  const std::size_t operation = random() % (b == 0 ? 3 : 4);
  const double values[] = {a + b, a - b, a * b, b == 0 ? 0 : a / b};
  return {fmt::format("({} {} {})", left, "+-*/"[operation], right), values[operation]};
}

TEST(Expression, AgreesWithDoublesWhereARealIsWanted) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 2000; ++round) {
    const auto [text, value] = random_real_sample(random, 3);
    ASSERT_EQ(evaluate_real(text), value) << text;
  }
}

}  // namespace
}  // namespace fatkernel::test
