#include "harness/ptx/ptx.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/format.h>

namespace fatkernel::ptx {
namespace {

bool is_punctuation(const std::string& token) {
  return token.size() == 1 && !is_name(token) && std::ispunct(static_cast<unsigned char>(token[0]));
}

template <class Named>
const Named* find_named(const std::vector<Named>& all, const NamePlaces& places,
                        std::string_view wanted) {
  const auto place = places.find(wanted);
  return place == places.end() ? nullptr : &all[place->second];
}

}  // namespace

bool Variable::is_literal() const {
  constexpr std::string_view prefixes[] = {"$str", "__unnamed_", "__cudart_", "__const_$"};
  return space == StateSpace::global &&
         std::ranges::any_of(prefixes, [&](std::string_view p) { return name.starts_with(p); });
}

std::string_view Statement::name() const {
  return std::string_view(word).substr(0, word.find('.'));
}

bool Statement::is(std::string_view name) const {
  return kind == Kind::instruction && this->name() == name;
}

bool Statement::has(std::string_view modifier) const {
  for (std::size_t dot = word.find('.'); dot != std::string::npos; dot = word.find('.', dot + 1)) {
    const std::size_t end = dot + 1 + modifier.size();
    if (word.compare(dot + 1, modifier.size(), modifier) == 0 &&
        (end == word.size() || word[end] == '.' || word[end] == ':')) {
      return true;
    }
  }
  return false;
}

int Module::architecture() const {
  int number = 0;
  std::from_chars(target.data() + target.find('_') + 1, target.data() + target.size(), number);
  return number;
}

const Function* Module::function(std::string_view wanted) const {
  return find_named(functions, function_places, wanted);
}

const Variable* Module::variable(std::string_view wanted) const {
  return find_named(variables, variable_places, wanted);
}

bool is_name(std::string_view token) {
  if (token.empty()) return false;
  if (token[0] == '%' || token[0] == '$' || token[0] == '_') return token != "%";
  return std::isalpha(static_cast<unsigned char>(token[0])) != 0;
}

std::string print(const Tokens& tokens) {
  std::string text;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    // Nothing may part the characters of `<<` or of 1e-3.
    if (i > 0 && (tokens[i - 1] == "," || tokens[i][0] == '.' ||
                  (!is_punctuation(tokens[i - 1]) && !is_punctuation(tokens[i])))) {
      text += ' ';
    }
    text += tokens[i];
  }
  return text;
}

std::string print(const Statement& statement) {
  using Kind = Statement::Kind;
  if (statement.kind == Kind::open) return "{\n";
  if (statement.kind == Kind::close) return "}\n";
  if (statement.kind == Kind::label) return statement.word + ":\n";
  if (statement.kind == Kind::declaration) {
    const Variable& variable = statement.variable;
    return fmt::format("  {}{}{};\n", print(variable.declarator),
                       variable.initializer.empty() ? "" : " = ", print(variable.initializer));
  }
  std::string text = "  ";
  if (!statement.guard.empty()) {
    text += fmt::format("@{}{} ", statement.guard_negated ? "!" : "", statement.guard);
  }
  text += statement.word;
  for (const Tokens& operand : statement.operands) {
    text += &operand == statement.operands.data() ? " " : ", ";
    text += print(operand);
  }
  return text + ";\n";
}

}  // namespace fatkernel::ptx
