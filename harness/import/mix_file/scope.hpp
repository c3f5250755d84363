// What names mean at one place in a mix file.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel::load {

/// `1 / 8` is 0 as an integer and 0.125 as a real, so a param keeps both values.
struct Param {
  /// A value, or why there is none: `1 / (1 / 8)` is no integer.
  using Outcome = std::variant<Value, std::string>;

  std::string name{};
  std::size_t line = 0;
  std::size_t position = 0;                ///< It may use only params of lower positions.
  std::optional<Expression> expression{};  ///< Nothing for true and false.
  bool is_true = false;
  Outcome as_integer{};
  Outcome as_real{};

  [[nodiscard]] const Outcome& as(Wanted wanted) const {
    return wanted == Wanted::integer ? as_integer : as_real;
  }
};

/// Expressions point into its params, so it is never copied.
struct Scope {
  Scope() = default;
  Scope(Scope&&) = default;

  std::map<std::string, Param> params;
  std::vector<std::string> variables;  ///< Of the enclosing repeats, outermost first.
  std::map<std::string, BufferId> buffers;
  std::vector<Expression> stated_sizes;  ///< Of buffers and symbols.

  [[nodiscard]] std::vector<std::string> number_names() const;
  [[nodiscard]] std::vector<std::string> buffer_names() const;
  /// Nothing unless the text is true, false or a param that is one of those.
  [[nodiscard]] std::optional<bool> truth_of(const std::string& text) const;
};

/// Throws LineError unless a new param or repeat variable may have this name.
void require_free_name(const std::string& name, std::size_t line, const Scope& scope);

/// A scope that holds the file's `params`, with `settings` in place of their values. Throws
/// LineError.
Scope read_params(const Node& params, const std::map<std::string, std::string>& settings);

}  // namespace fatkernel::load
