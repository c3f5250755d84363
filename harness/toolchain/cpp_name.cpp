#include "harness/toolchain/cpp_name.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <memory>
#include <string_view>

#include <cxxabi.h>
#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/support/text.hpp"
#include "harness/toolchain/cpp_tokens.hpp"

namespace fatkernel {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view anonymous_scope = "(anonymous namespace)::";

/// With -rdc, nvcc puts "__nv_static_N_", N letters and "_" before what is static.
std::string without_static_prefix(const std::string& symbol) {
  constexpr std::string_view prefix = "__nv_static_";
  if (!symbol.starts_with(prefix)) return symbol;
  std::uint16_t length = 0;
  const char* end =
      std::from_chars(symbol.data() + prefix.size(), symbol.data() + symbol.size(), length).ptr;
  const std::size_t start = end - symbol.data() + length + 2;
  return start < symbol.size() ? symbol.substr(start) : symbol;
}

/// Counts the brackets around each of a run of tokens. Within others, < and > are operators.
struct Nesting {
  int brackets = 0;
  int angles = 0;

  void pass(std::string_view token) {
    if (token == "(" || token == "[" || token == "{") ++brackets;
    if (token == ")" || token == "]" || token == "}") --brackets;
    if (brackets != 0) return;
    if (token == "<") ++angles;
    if (token == ">") --angles;
    if (token == ">>") angles -= 2;
  }
  [[nodiscard]] bool is_outermost() const { return brackets == 0 && angles == 0; }
  [[nodiscard]] bool closed_too_many() const { return brackets < 0 || angles < 0; }
};

/// Takes a group in brackets off the end of `tokens`. Empty if they do not end with one.
CppTokens take_group(CppTokens& tokens, std::string_view opening, char closing) {
  if (tokens.empty() || !tokens.back().ends_with(closing)) return {};
  Nesting nesting;
  for (std::size_t i = tokens.size(); i-- > 0;) {
    nesting.pass(tokens[i]);
    if (!nesting.is_outermost()) continue;
    if (tokens[i] != opening) break;
    const CppTokens group = tokens.subspan(i);
    tokens = tokens.first(i);
    return group;
  }
  return {};
}

std::vector<std::string> split_parameters(CppTokens group) {
  const CppTokens list = group.subspan(1, group.size() - 2);
  std::vector<std::string> parameters;
  if (list.empty() || text_of(list) == "void") return parameters;
  Nesting nesting;
  std::size_t begin = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    nesting.pass(list[i]);
    if (list[i] != "," || !nesting.is_outermost()) continue;
    parameters.push_back(text_of(list.subspan(begin, i - begin)));
    begin = i + 1;
  }
  parameters.push_back(text_of(list.subspan(begin)));
  return parameters;
}

/// Reads from the end, since a return type can be almost anything. That is left in `tokens`.
std::optional<CppName> take_name(CppTokens& tokens) {
  CppName name;
  if (const CppTokens group = take_group(tokens, "(", ')'); !group.empty()) {
    name.parameters = split_parameters(group);
  }
  name.template_arguments = text_of(take_group(tokens, "<", '>'));
  while (!tokens.empty() && is_cpp_identifier(tokens.back())) {
    name.path.emplace(name.path.begin(), tokens.back());
    tokens = tokens.first(tokens.size() - 1);
    if (tokens.empty() || tokens.back() != "::") return name;
    tokens = tokens.first(tokens.size() - 1);
  }
  if (name.path.empty()) return std::nullopt;
  // What is left is the function around a static variable.
  if (!tokens.empty()) name.path.insert(name.path.begin(), text_of(tokens));
  name.is_absolute = tokens.empty();
  tokens = {};
  return name;
}

/// One spelling for the ways in which people and the demangler write a type or a list of them.
std::string canonical(std::string_view text) {
  static const std::map<std::string_view, std::string_view> synonyms = {
      {"size_t", "unsigned long"},
      {"ptrdiff_t", "long"},
      {"int8_t", "signed char"},
      {"uint8_t", "unsigned char"},
      {"int16_t", "short"},
      {"uint16_t", "unsigned short"},
      {"int32_t", "int"},
      {"uint32_t", "unsigned"},
      {"int64_t", "long"},
      {"uint64_t", "unsigned long"},
      {"half", "__half"},
      {"half2", "__half2"},
      {"nv_bfloat16", "__nv_bfloat16"},
      {">>", "> >"}};
  Words words;
  for (std::string_view token : cpp_tokens(text)) {
    const std::string_view last = words.empty() ? "" : words.back();
    if (token == "std" || (token == "::" && !is_cpp_word(last) && !last.ends_with('>'))) continue;
    if (token == "__restrict__" || token == "__restrict") continue;
    if (token == "int" && (last == "unsigned" || last == "long" || last == "short")) continue;
    if (is_cpp_word(token) && !is_cpp_identifier(token)) {
      token = token.substr(0, token.find_last_not_of("uUlL") + 1);
    }
    const auto synonym = synonyms.find(token);
    words.push_back(synonym == synonyms.end() ? token : synonym->second);
  }
  return fmt::format("{}", fmt::join(words, " "));
}

std::string canonical_parameter(std::string_view text) {
  const std::string spaced = canonical(text);
  Words words = cpp_tokens(spaced);
  // The parameter's own const is no part of a signature, and the first may stand on either side.
  if (!words.empty() && words.back() == "const") words.pop_back();
  if (!words.empty() && words.front() == "const") {
    words.erase(words.begin());
    const auto star = std::ranges::find(words, "*");
    if (star != words.end()) words.insert(star, "const");
  }
  return fmt::format("{}", fmt::join(words, " "));
}

bool is_harmless(std::string_view token) {
  if (token.size() == 3 && token[0] == '\'' && token[2] == '\'')
    return is_cpp_word(token.substr(1));
  if (is_cpp_word(token)) return token != "_Pragma" && token.find('\'') == std::string_view::npos;
  return token.find_first_not_of(":<>,()[]*&+-/%!~^|?=.") == std::string_view::npos;
}

/// The tokens stand apart, so that they cannot form a comment or a digraph.
std::optional<std::string> checked_code(std::string_view text) {
  const Words tokens = cpp_tokens(text);
  Nesting nesting;
  std::string closings;  // Nesting only counts, so it would take "(]".
  for (const std::string_view token : tokens) {
    nesting.pass(token);
    if (!is_harmless(token) || nesting.closed_too_many()) return std::nullopt;
    if (token == "(" || token == "[") closings += token == "(" ? ')' : ']';
    if (token != ")" && token != "]") continue;
    if (!closings.ends_with(token)) return std::nullopt;
    closings.pop_back();
  }
  if (!nesting.is_outermost() || text.find('#') != std::string_view::npos) return std::nullopt;
  return fmt::format("{}", fmt::join(tokens, " "));
}

}  // namespace

std::string CppName::text() const {
  return fmt::format("{}{}{}", fmt::join(path, "::"), template_arguments,
                     parameters ? fmt::format("({})", fmt::join(*parameters, ", ")) : "");
}

CppName demangle(const std::string& symbol) {
  const std::string mangled = without_static_prefix(symbol);
  const std::unique_ptr<char, void (*)(void*)> readable(
      mangled.starts_with("_Z") ? abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr)
                                : nullptr,
      std::free);
  const std::string text = readable ? without_all(readable.get(), anonymous_scope) : "";
  const Words words = cpp_tokens(text);
  CppTokens tokens = words;
  CppName name = take_name(tokens).value_or(CppName{.path = {mangled}});
  // nvcc wraps what is static in a namespace of its own.
  if (name.path.size() > 1 && name.path[0].starts_with("_INTERNAL_")) {
    name.path.erase(name.path.begin());
  }
  name.is_absolute = true;
  return name;
}

CppName parse_cpp_name(const std::string& text) {
  if (text.size() > max_name_bytes) {
    throw InputError(fmt::format("a name may have at most {} bytes", max_name_bytes));
  }
  const std::string shortened = without_all(text, anonymous_scope);
  const Words words = cpp_tokens(shortened);
  CppTokens tokens = words;
  const std::optional<CppName> name = take_name(tokens);
  if (!name || !(tokens.empty() || text_of(tokens) == "void")) {
    throw InputError(fmt::format(
        "\"{}\" is not a name; write it like scale, ns::scale<float> or scale(float*, int)", text));
  }
  const bool is_mangled = words.size() == 1 && without_static_prefix(text).starts_with("_Z");
  return is_mangled ? demangle(text) : *name;
}

bool path_matches(const CppName& wanted, const CppName& known) {
  if (wanted.is_absolute) return wanted.path == known.path;
  return wanted.path.size() <= known.path.size() &&
         std::equal(wanted.path.rbegin(), wanted.path.rend(), known.path.rbegin());
}

std::string canonical_arguments(const CppName& name) { return canonical(name.template_arguments); }

bool types_match(const CppName& wanted, const CppName& known) {
  if (!wanted.template_arguments.empty() &&
      canonical_arguments(wanted) != canonical_arguments(known)) {
    return false;
  }
  if (!wanted.parameters) return true;
  return known.parameters && std::ranges::equal(*wanted.parameters, *known.parameters, {},
                                                canonical_parameter, canonical_parameter);
}

bool is_library_name(const CppName& name) {
  const std::vector<std::string>& path = name.path;
  if (path.size() < 2) return false;
  // Users have namespaces called cuda too, but put their own names right inside them.
  return path[0] == "thrust" || path[0] == "cub" || path[0] == "cooperative_groups" ||
         (path[0] == "cuda" && path.size() > 2);
}

std::optional<std::string> address_expression(const CppName& name) {
  auto function =
      checked_code(fmt::format("::{}{}", fmt::join(name.path, "::"), name.template_arguments));
  if (!function || !name.parameters) return function;
  const auto parameters = checked_code(fmt::format("{}", fmt::join(*name.parameters, ",")));
  if (!parameters) return std::nullopt;
  return fmt::format("static_cast<void (*)({})>({})", *parameters, *function);
}

}  // namespace fatkernel
