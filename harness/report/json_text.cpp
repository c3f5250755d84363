#include "harness/report/json_text.hpp"

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel {

void require_whole_json(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw InputError("it holds zero bytes, as UTF-16 does; save it as UTF-8");
  }
  const std::size_t last = text.find_last_not_of(" \t\r\n");
  if (last == std::string_view::npos) throw InputError("it is cut short: the file is empty");
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i <= last; ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\n') return;  // A stray quote, and the parser says where.
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth <= max_json_depth) continue;
      throw InputError(fmt::format("it is nested over {} deep", max_json_depth));
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  if (depth > 0) {
    throw InputError(fmt::format("it is cut short: after {} bytes, a list or object is still open",
                                 text.size()));
  }
}

}  // namespace fatkernel
