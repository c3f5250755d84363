#include "harness/import/mix_file/scope.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::load {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool spells_true(std::string_view text) { return is_one_of(text, {"true", "True", "TRUE"}); }
bool spells_false(std::string_view text) { return is_one_of(text, {"false", "False", "FALSE"}); }

Param::Outcome outcome_of(const Expression& expression, Wanted wanted) {
  try {
    return expression.evaluate(wanted);
  } catch (const LineError& error) {
    return fmt::format("{:.200}", error.what());  // A chain of params quotes each one's error.
  }
}

void add_param(Scope& scope, const Node& node) {
  Param param{node.key, node.line, scope.params.size()};
  if (const std::optional<bool> truth = scope.truth_of(node.scalar())) {
    param.is_true = *truth;
  } else {
    const Expression& expression = param.expression.emplace(node.text, node.line, scope);
    param.as_integer = outcome_of(expression, Wanted::integer);
    param.as_real = std::holds_alternative<Value>(param.as_integer)
                        ? outcome_of(expression, Wanted::real)
                        : expression.evaluate(Wanted::real);
  }
  scope.params.emplace(node.key, std::move(param));
}

}  // namespace

std::vector<std::string> Scope::number_names() const {
  std::vector<std::string> names = variables;
  for (const auto& param : params) names.push_back(param.first);
  return names;
}

std::vector<std::string> Scope::buffer_names() const {
  return to_vector(std::views::keys(buffers));
}

std::optional<bool> Scope::truth_of(const std::string& text) const {
  if (spells_true(text) || spells_false(text)) return spells_true(text);
  const auto param = params.find(text);
  if (param == params.end() || param->second.expression) return std::nullopt;
  return param->second.is_true;
}

void require_free_name(const std::string& name, std::size_t line, const Scope& scope) {
  if (!is_identifier(name)) {
    fail(line, "{} cannot be used in expressions: a name has letters, digits and underscores{}",
         in_quotes(name), name.find(':') == std::string::npos ? "" : colon_hint);
  }
  if (spells_true(name) || spells_false(name) || is_one_of(name, {"null", "random", "iota"})) {
    fail(line, "{} has a meaning of its own; choose another name", in_quotes(name));
  }
  if (scope.params.contains(name) || std::ranges::count(scope.variables, name) > 0) {
    fail(line, "{} is already a param or a repeat variable; choose another name", in_quotes(name));
  }
}

Scope read_params(const Node& params, const std::map<std::string, std::string>& settings) {
  for (const auto& [name, value] : settings) {
    if (std::ranges::count(params.fields(), name, &Node::key) > 0) continue;
    fail(params.line, "cannot set {}: the file has no such param{}", in_quotes(name),
         did_you_mean(name, to_vector(params.fields(), &Node::key)));
  }
  Scope scope;
  for (const Node& param : params.fields()) {
    require_free_name(param.key, param.line, scope);
    const auto setting = settings.find(param.key);
    if (setting == settings.end()) {
      add_param(scope, param);
      continue;
    }
    try {
      add_param(scope, {Node::Kind::scalar, param.line, param.key, setting->second});
    } catch (const LineError& error) {
      fail(param.line, "cannot set {}: {}", in_quotes(param.key), error.what());
    }
  }
  return scope;
}

}  // namespace fatkernel::load
