// New values for a mix file's `params`, from --set and --sweep. The file's reader evaluates them.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace fatkernel::cli {

inline constexpr std::size_t max_sweep_points = 256;

using Params = std::map<std::string, std::string>;

/// From "NAME=VALUE". The last value of a name counts. Throws InputError.
Params parse_settings(std::span<const std::string> texts);

struct Point {
  Params params{};
  std::string label{};  ///< The swept values, as "name=value name=value".
};

/// `fixed` with every combination of the sweeps, which are "NAME=VALUE,VALUE,...". The last varies
/// fastest. With no sweeps there is one point, with no label. Throws InputError.
std::vector<Point> sweep_points(const Params& fixed, std::span<const std::string> sweeps);

}  // namespace fatkernel::cli
