#include "harness/ptx/lexer.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel::ptx {
namespace {

bool in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

}  // namespace

Lexer::Lexer(std::string_view name, std::string_view text)
    : name_(name), text_(text), token_(text.substr(0, 0)) {
  advance();
}

std::string Lexer::take() {
  if (token_.empty()) fail("the PTX ends in the middle of a statement");
  std::string token(token_);
  advance();
  return token;
}

bool Lexer::take_if(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (take_if(token)) return;
  fail(token_.empty() ? fmt::format("the PTX ends where {} should stand", token)
                      : fmt::format("expected {} in the PTX, but found {:.40}", token, token_));
}

void Lexer::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}:{}: {}", name_, line_, cause));
}

void Lexer::advance() {
  last_end_ = position() + token_.size();
  const std::size_t begin = skip_blanks(last_end_);
  token_ = text_.substr(begin, begin == text_.size() ? 0 : token_end(begin) - begin);
}

std::size_t Lexer::skip_blanks(std::size_t at) {
  while (at < text_.size()) {
    const std::string_view rest = text_.substr(at);
    std::size_t length = 1;
    if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      if (rest.find("*/", 2) == std::string_view::npos) fail("a comment is never closed");
      length = rest.find("*/", 2) + 2;
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) == 0) {
      break;
    }
    line_ += std::ranges::count(rest.substr(0, length), '\n');
    at += length;
  }
  return at;
}

std::size_t Lexer::token_end(std::size_t begin) const {
  const char first = text_[begin];
  std::size_t end = begin + 1;
  if (first == '"') {
    while (end < text_.size() && text_[end] != '"' && text_[end] != '\n') {
      end += text_[end] == '\\' ? 2 : 1;
    }
    if (end >= text_.size() || text_[end] != '"') fail("a string is never closed");
    return end + 1;
  }
  if (std::isgraph(static_cast<unsigned char>(first)) == 0) {
    fail(fmt::format("the byte 0x{:02x} cannot stand in PTX", static_cast<unsigned char>(first)));
  }
  if (!in_word(first) && first != '%' && first != '.') return end;
  while (end < text_.size()) {
    if (text_.substr(end).starts_with("::")) {
      end += 2;
    } else if (in_word(text_[end]) || (text_[end] == '.' && first != '.')) {
      ++end;
    } else {
      break;
    }
  }
  return end;
}

}  // namespace fatkernel::ptx
