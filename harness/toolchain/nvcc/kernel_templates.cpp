#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "harness/support/vectors.hpp"
#include "harness/toolchain/cpp_tokens.hpp"
#include "harness/toolchain/nvcc/nvcc.hpp"

namespace fatkernel {
namespace {

struct TemplateParameter {
  std::vector<std::string_view> words{};  ///< Without its default and the dots of a pack.
  bool has_default = false;
};

bool has_word(CppTokens words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::vector<TemplateParameter> template_parameters(CppTokens declaration) {
  std::vector<TemplateParameter> parameters(1);
  int depth = 0;
  for (const std::string_view word :
       CppTokens(std::ranges::find(declaration, "template") + 1, declaration.end())) {
    if (word == "<" && ++depth == 1) continue;
    if (word == ">" || word == ">>") depth -= static_cast<int>(word.size());
    if (depth <= 0) break;
    TemplateParameter& last = parameters.back();
    if (depth == 1 && word == ",") {
      parameters.emplace_back();
    } else if (depth == 1 && word == "=") {
      last.has_default = true;
    } else if (!last.has_default && word != "." && word != "const") {
      last.words.push_back(word);
    }
  }
  while (!parameters.empty() &&
         (parameters.back().has_default || parameters.back().words.empty())) {
    parameters.pop_back();
  }
  return parameters;
}

/// Drops the parameter's own name, if it has one.
CppTokens type_of(CppTokens parameter) {
  const bool is_named = parameter.size() > 1 && parameter[parameter.size() - 2] != "::";
  return is_named ? parameter.first(parameter.size() - 1) : parameter;
}

bool is_builtin_integer(std::string_view word) {
  constexpr std::string_view words[] = {"auto",     "char",   "short",  "int",      "long",
                                        "unsigned", "signed", "size_t", "ptrdiff_t"};
  return has_word(words, word) || word.starts_with("uint") ||
         (word.starts_with("int") && word.ends_with("_t"));
}

/// Suggests arguments for a template, from the kinds of its parameters. It is shown a file's
/// declarations in order, each without what stands in its parentheses and braces. Their text must
/// outlive it.
class TemplateExamples {
 public:
  /// `scope` is empty or ends in "::".
  void add_enum(std::string_view scope, CppTokens declaration, std::string_view first_enumerator) {
    const auto end = std::ranges::find(declaration, ":");
    if (first_enumerator.empty() || end == declaration.begin()) return;
    const std::string_view name = has_word(declaration, "typedef") ? declaration.back() : end[-1];
    enumerators_[name] = fmt::format("{}{}::{}", scope, name, first_enumerator);
  }

  void add_concept(CppTokens declaration) {
    const auto name = std::ranges::find(declaration, "concept") + 1;
    if (name != declaration.end()) concepts_.insert(*name);
  }

  /// "<float, 16>" for `template <class T, int N, bool Fast = true>`.
  [[nodiscard]] std::string arguments_for(CppTokens declaration) const {
    const std::vector<TemplateParameter> parameters = template_parameters(declaration);
    std::vector<std::string> arguments;
    std::map<std::string_view, std::size_t> types;  // Their places, by name.
    for (const TemplateParameter& parameter : parameters) {
      const CppTokens words = parameter.words;
      if (words.empty()) return "<>";  // The compiler will refuse the file.
      if (is_type(words)) {
        types[words.back()] = arguments.size();
        const bool is_integral = has_word(words, "integral") || has_word(words, "signed_integral");
        arguments.emplace_back(is_integral ? "int" : "float");
      } else if (const auto type = types.find(words[0]); type != types.end()) {
        arguments[type->second] = "int";  // As in `template <class T, T N>`.
        arguments.emplace_back("16");
      } else {
        arguments.push_back(value_for(words));
      }
    }
    return fmt::format("<{}>", fmt::join(arguments, ", "));
  }

 private:
  [[nodiscard]] bool is_type(CppTokens parameter) const {
    if (parameter.size() <= 2 && (parameter[0] == "class" || parameter[0] == "typename"))
      return true;
    const CppTokens type = type_of(parameter);
    return !has_word(type, "auto") && std::ranges::any_of(type, [&](std::string_view word) {
      return concepts_.contains(word);
    });
  }

  [[nodiscard]] std::string value_for(CppTokens parameter) const {
    if (parameter[0] == "template") return std::string(parameter.back());
    if (has_word(parameter, "*") || has_word(parameter, "(")) return "nullptr";
    const CppTokens type = type_of(parameter);
    if (type.back() == "bool") return "true";
    if (is_builtin_integer(type.back())) return "16";
    if (const auto known = enumerators_.find(type.back()); known != enumerators_.end()) {
      return known->second;
    }
    return fmt::format("{}(1)", fmt::join(type.subspan(type[0] == "typename" ? 1 : 0), ""));
  }

  std::map<std::string_view, std::string> enumerators_;  ///< Qualified, by their types' last names.
  std::set<std::string_view> concepts_;
};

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
  return to_vector(found, [](const auto& instance) { return instance.first + instance.second; });
}

}  // namespace fatkernel
