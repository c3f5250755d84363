// Checks of JSON text that must come before the parser sees it.
#pragma once

#include <string_view>

namespace fatkernel {

inline constexpr int max_json_depth = 8;

/// Throws InputError if the text is empty, cut short, UTF-16 or nested over `max_json_depth` deep.
/// The library recurses to copy or print a value, so deep nesting would overflow the stack.
void require_whole_json(std::string_view text);

}  // namespace fatkernel
