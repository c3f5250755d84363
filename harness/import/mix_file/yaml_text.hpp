// A mix file's text: what is mended before the parser sees it, and what is said if that fails.
// Everything here throws LineError.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fatkernel::load {

/// Of lists and maps.
inline constexpr std::size_t max_yaml_depth = 64;

inline constexpr std::size_t max_yaml_values = 2'000'000;

[[noreturn]] void fail_too_deep(std::size_t line);
[[noreturn]] void fail_too_many_values(std::size_t line);

/// YAML or JSON as yaml-cpp can read it. Refuses what is not text, or is plainly past a limit.
std::string text_for_parser(std::string_view bytes);

/// Reports the parser's `cause`, or a likelier one that the text shows.
[[noreturn]] void fail_as_invalid(const std::string& text, std::size_t line,
                                  std::string_view cause);

}  // namespace fatkernel::load
