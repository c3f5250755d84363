// Users' names as C++ identifiers.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel::exporting {

/// A distinct identifier for each name, fit for a member. One that is fit already is kept, and
/// `fallback` stands in for a name with no ASCII letter or digit.
std::vector<std::string> identifiers(const std::vector<std::string>& names,
                                     std::string_view fallback);

/// An identifier that is also fit for a namespace beside the C library, CUDA and `users_names`.
std::string namespace_name(std::string_view name, const std::set<std::string>& users_names);

}  // namespace fatkernel::exporting
