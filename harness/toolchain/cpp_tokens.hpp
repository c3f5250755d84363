// Just enough of C++'s lexical rules to read names, types and preprocessed declarations.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

using CppTokens = std::span<const std::string_view>;

/// Views of `text`. A literal is one token. Lines that start with # are left out, and comments are
/// not recognised.
std::vector<std::string_view> cpp_tokens(std::string_view text);

/// An identifier, a keyword or a number.
bool is_cpp_word(std::string_view token);
bool is_cpp_identifier(std::string_view token);

/// The text from the first token to the last.
std::string text_of(CppTokens tokens);

}  // namespace fatkernel
