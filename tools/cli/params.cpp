#include "tools/cli/params.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel::cli {
namespace {

constexpr std::string_view blanks = " \t\r\n";

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// Both are empty if there is no equals sign.
std::pair<std::string, std::string> name_and_value(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return {};
  return {trimmed(text.substr(0, equals)), trimmed(text.substr(equals + 1))};
}

/// A comma inside parentheses belongs to an expression.
std::vector<std::string> split_values(std::string_view list) {
  std::vector<std::string> values(1);
  int depth = 0;
  for (const char c : list) {
    depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
    if (c == ',' && depth <= 0) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  for (std::string& value : values) value = trimmed(value);
  return values;
}

std::vector<Point> with_sweep(const std::vector<Point>& points, const std::string& text) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) throw InputError(fmt::format("--sweep {}: {}", text, fault));
  };
  const auto [name, list] = name_and_value(text);
  require(!name.empty() && !list.empty(), "write it as NAME=VALUE,VALUE, such as n=1024,4096");
  require(!points.front().params.contains(name), "another --sweep or a --set has that name too");
  const std::vector<std::string> values = split_values(list);
  require(points.size() * values.size() <= max_sweep_points,
          fmt::format("that makes {} points, and the limit is {}", points.size() * values.size(),
                      max_sweep_points));
  for (const std::string& value : values) {
    require(!value.empty(), "a value is missing");
    // Spaces separate the pairs of a label.
    require(value.find_first_of(blanks) == std::string::npos, "write each value with no spaces");
    require(std::ranges::count(values, value) == 1, value + " is there twice");
  }
  std::vector<Point> result;
  for (const Point& point : points) {
    for (const std::string& value : values) {
      Point& next = result.emplace_back(point);
      next.params[name] = value;
      next.label += fmt::format("{}{}={}", next.label.empty() ? "" : " ", name, value);
    }
  }
  return result;
}

}  // namespace

Params parse_settings(std::span<const std::string> texts) {
  Params params;
  for (const std::string& text : texts) {
    const auto [name, value] = name_and_value(text);
    if (name.empty() || value.empty()) {
      throw InputError(fmt::format("--set {}: write it as NAME=VALUE, such as n=4096", text));
    }
    params[name] = value;
  }
  return params;
}

std::vector<Point> sweep_points(const Params& fixed, std::span<const std::string> sweeps) {
  std::vector<Point> points = {{fixed}};
  for (const std::string& text : sweeps) points = with_sweep(points, text);
  return points;
}

}  // namespace fatkernel::cli
