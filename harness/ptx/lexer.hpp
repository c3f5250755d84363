#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fatkernel::ptx {

/// Cuts PTX into tokens: words such as `ld.shared::cta.u32` and `%tid.x`, directives such as
/// `.reg`, numbers, strings and single characters of punctuation. Both texts must outlive it.
class Lexer {
 public:
  Lexer(std::string_view name, std::string_view text);

  /// The next token, which is empty at the end.
  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] std::size_t line() const { return line_; }
  /// Where the next token begins, and where the last one ended.
  [[nodiscard]] std::size_t position() const { return token_.data() - text_.data(); }
  [[nodiscard]] std::size_t last_end() const { return last_end_; }

  /// Fails at the end.
  std::string take();
  bool take_if(std::string_view token);
  void expect(std::string_view token);

  /// Throws InputError, with the name and the line of the next token.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  void advance();
  [[nodiscard]] std::size_t skip_blanks(std::size_t at);
  [[nodiscard]] std::size_t token_end(std::size_t begin) const;

  std::string_view name_;
  std::string_view text_;
  std::string_view token_;
  std::size_t last_end_ = 0;
  std::size_t line_ = 1;
};

}  // namespace fatkernel::ptx
