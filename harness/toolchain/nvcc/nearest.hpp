// Suggestions for a name that is probably misspelt.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fatkernel {

/// To end an error with: `; did you mean "x"?` for the first of the nearest known names, or "" if
/// none is near. Case is ignored. Names over 256 bytes get no suggestion, and the search of a huge
/// list stops early.
std::string did_you_mean(std::string_view name, std::span<const std::string> known);

}  // namespace fatkernel
