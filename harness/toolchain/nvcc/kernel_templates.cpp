#include "harness/toolchain/nvcc/kernel_templates.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "harness/toolchain/cpp_tokens.hpp"
#include "harness/toolchain/nvcc/template_examples.hpp"

namespace fatkernel {
namespace {

/// A declaration at namespace scope, so far.
struct Declaration {
  std::vector<std::string_view> words{};  ///< Its tokens, but of each (...) only the "(".
  bool is_kernel = false;
  std::string_view first_in_braces{};

  [[nodiscard]] bool has(std::string_view word) const {
    return std::ranges::find(words, word) != words.end();
  }
};

/// The tokens from an opening bracket to its closing one.
CppTokens group_at(CppTokens tokens, std::string_view closing) {
  std::size_t depth = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] == tokens[0]) ++depth;
    if (tokens[i] == closing && --depth == 0) return tokens.first(i + 1);
  }
  return tokens;
}

void add_parentheses(Declaration& declaration, CppTokens group) {
  if (declaration.words.empty() || declaration.words.back() != "__attribute__") {
    declaration.words.push_back(group[0]);
    return;
  }
  declaration.words.pop_back();
  declaration.is_kernel |= group.size() > 2 && group[2] == "global";
}

/// The last name that is followed by parentheses: those before it are in the template's head or
/// its return type. Empty for a specialisation, or a definition outside its namespace.
std::string_view function_name(const Declaration& declaration) {
  constexpr std::string_view keywords[] = {"noexcept", "decltype", "requires", "sizeof", "throw"};
  const std::vector<std::string_view>& words = declaration.words;
  for (std::size_t i = words.size(); i-- > 2;) {
    if (words[i] != "(" || std::ranges::count(keywords, words[i - 1]) > 0) continue;
    if (is_cpp_identifier(words[i - 1]) &&
        (is_cpp_word(words[i - 2]) || words[i - 2].ends_with('>'))) {
      return words[i - 1];
    }
  }
  return "";
}

/// "a::b::" for `namespace a::b`, and nothing for an anonymous namespace or `extern "C"`.
std::string scope_opened_by(const Declaration& declaration) {
  std::string scope;
  if (!declaration.has("namespace")) return scope;
  for (const std::string_view word : declaration.words) {
    if (is_cpp_identifier(word) && word != "namespace" && word != "inline") {
      scope += fmt::format("{}::", word);
    }
  }
  return scope;
}

bool opens_scope(const Declaration& declaration) {
  return declaration.has("namespace") ||
         (!declaration.words.empty() && declaration.words.back().starts_with('"'));
}

/// After braces, it tells a function's body from a value such as `Flag<T>{}`.
bool starts_declaration(CppTokens tokens) {
  return tokens.empty() || is_cpp_word(tokens[0]) || tokens[0] == "[" || tokens[0] == "::";
}

}  // namespace

std::vector<std::string> find_kernel_templates(std::string_view preprocessed) {
  const std::vector<std::string_view> tokens = cpp_tokens(preprocessed);
  std::map<std::string, std::string> found;
  TemplateExamples examples;
  std::vector<std::string> scopes;
  Declaration declaration;
  const auto finish = [&] {
    const std::string_view name = function_name(declaration);
    if (declaration.is_kernel && declaration.has("template") && !name.empty()) {
      found.emplace(fmt::format("{}{}", fmt::join(scopes, ""), name),
                    examples.arguments_for(declaration.words));
    } else if (declaration.has("enum")) {
      examples.add_enum(fmt::format("{}", fmt::join(scopes, "")), declaration.words,
                        declaration.first_in_braces);
    } else if (declaration.has("concept")) {
      examples.add_concept(declaration.words);
    }
    declaration = {};
  };
  for (CppTokens rest = tokens; !rest.empty();) {
    CppTokens taken = rest.first(1);
    if (rest[0] == "(") {
      taken = group_at(rest, ")");
      add_parentheses(declaration, taken);
    } else if (rest[0] == "{" && opens_scope(declaration)) {
      scopes.push_back(scope_opened_by(declaration));
      declaration = {};
    } else if (rest[0] == "{") {
      taken = group_at(rest, "}");
      if (taken.size() > 2) declaration.first_in_braces = taken[1];
      if (declaration.has("(") && starts_declaration(rest.subspan(taken.size()))) finish();
    } else if (rest[0] == "}" || rest[0] == ";") {
      finish();
      if (rest[0] == "}" && !scopes.empty()) scopes.pop_back();
    } else {
      declaration.words.push_back(rest[0]);
    }
    rest = rest.subspan(taken.size());
  }
  std::vector<std::string> instances;
  instances.reserve(found.size());
  for (const auto& [name, arguments] : found) instances.push_back(name + arguments);
  return instances;
}

}  // namespace fatkernel
