#include "harness/toolchain/nvcc/template_examples.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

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

}  // namespace

void TemplateExamples::add_enum(std::string_view scope, CppTokens declaration,
                                std::string_view first_enumerator) {
  const auto end = std::ranges::find(declaration, ":");
  if (first_enumerator.empty() || end == declaration.begin()) return;
  const std::string_view name = has_word(declaration, "typedef") ? declaration.back() : end[-1];
  enumerators_[name] = fmt::format("{}{}::{}", scope, name, first_enumerator);
}

void TemplateExamples::add_concept(CppTokens declaration) {
  const auto name = std::ranges::find(declaration, "concept") + 1;
  if (name != declaration.end()) concepts_.insert(*name);
}

bool TemplateExamples::is_type(CppTokens parameter) const {
  if (parameter.size() <= 2 && (parameter[0] == "class" || parameter[0] == "typename")) return true;
  const CppTokens type = type_of(parameter);
  return !has_word(type, "auto") &&
         std::ranges::any_of(type, [&](std::string_view word) { return concepts_.contains(word); });
}

std::string TemplateExamples::value_for(CppTokens parameter) const {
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

std::string TemplateExamples::arguments_for(CppTokens declaration) const {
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

}  // namespace fatkernel
