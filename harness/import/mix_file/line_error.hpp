// A mistake on one line of a mix file. `load_mix_file` adds the file's name.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel::load {

struct LineError : InputError {
  std::size_t line;

  LineError(std::size_t number, const std::string& cause) : InputError(cause), line(number) {}
};

template <class... Arguments>
[[noreturn]] void fail(std::size_t line, fmt::format_string<Arguments...> cause,
                       Arguments&&... arguments) {
  throw LineError(line, fmt::format(cause, std::forward<Arguments>(arguments)...));
}

/// Calls `work`, which knows nothing of lines, and blames this one for its InputError.
template <class Work>
decltype(auto) at_line(std::size_t line, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw LineError(line, error.what());
  }
}

struct Warning {
  std::size_t line = 0;
  std::string text{};
};

/// A user's text in quotes for a message, cut between two characters if it is long.
inline std::string in_quotes(std::string_view text) {
  std::size_t end = 100;
  if (text.size() <= end) return fmt::format("\"{}\"", text);
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return fmt::format("\"{}...\"", text.substr(0, end));
}

}  // namespace fatkernel::load
