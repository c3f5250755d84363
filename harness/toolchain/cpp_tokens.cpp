#include "harness/toolchain/cpp_tokens.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "harness/support/text.hpp"

namespace fatkernel {
namespace {

bool is_word_letter(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80;
}

std::size_t through(std::string_view text, std::string_view ending) {
  const std::size_t found = text.find(ending);
  return found == std::string_view::npos ? text.size() : found + ending.size();
}

std::size_t quoted_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') {
    end += text[end] == '\\' ? 2 : 1;
  }
  return std::min(end + 1, text.size());
}

std::size_t word_length(std::string_view text) {
  const bool is_number = is_digit(text[0]);
  std::size_t end = 1;
  while (end < text.size() &&
         (is_word_letter(text[end]) || (is_number && (text[end] == '.' || text[end] == '\'')))) {
    ++end;
  }
  if (end > 3 || !text.substr(end - 1).starts_with("R\"")) return end;
  const std::string_view delimiter = text.substr(end + 1, text.find('(', end) - end - 1);
  return through(text, fmt::format("){}\"", delimiter));
}

std::size_t token_length(std::string_view text) {
  if (is_word_letter(text[0])) return word_length(text);
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  constexpr std::string_view pairs[] = {"::", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->"};
  return std::ranges::find(pairs, text.substr(0, 2)) == std::end(pairs) ? 1 : 2;
}

}  // namespace

std::vector<std::string_view> cpp_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  bool starts_line = true;
  while (!text.empty()) {
    std::size_t length = 1;
    if (starts_line && text[0] == '#') {
      length = through(text, "\n");
    } else if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
      length = token_length(text);
      tokens.push_back(text.substr(0, length));
    }
    starts_line = text[length - 1] == '\n';
    text.remove_prefix(length);
  }
  return tokens;
}

bool is_cpp_word(std::string_view token) {
  return !token.empty() && is_word_letter(token[0]) && token.find('"') == std::string_view::npos;
}

bool is_cpp_identifier(std::string_view token) { return is_cpp_word(token) && !is_digit(token[0]); }

std::string text_of(CppTokens tokens) {
  if (tokens.empty()) return "";
  const std::size_t bytes = tokens.back().data() - tokens.front().data() + tokens.back().size();
  return {&tokens.front().front(), bytes};
}

}  // namespace fatkernel
