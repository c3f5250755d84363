#include "harness/toolchain/providers/same_code.hpp"

#include <deque>
#include <map>
#include <set>
#include <string_view>

#include <fmt/format.h>

namespace fatkernel::ptx {
namespace {

/// It follows initial values too, since a table of addresses can lead to more code.
class Canonicaliser {
 public:
  explicit Canonicaliser(const Module& module) : module_(module) {}

  std::string run(const Function& entry) {
    text_ = module_.is_debug ? "debug " : "";
    write_token(entry.name);
    for (; !reached_.empty(); reached_.pop_front()) {
      if (const Variable* variable = module_.variable(reached_.front())) write(*variable);
      if (const Function* function = module_.function(reached_.front())) write(*function);
    }
    return text_;
  }

 private:
  /// The program or a linker can refer to such a thing, so its name is part of its meaning.
  [[nodiscard]] bool keeps_name(std::string_view name) const {
    if (const Function* function = module_.function(name)) {
      return function->is_entry || !function->is_defined;
    }
    if (const Variable* variable = module_.variable(name)) {
      return variable->space != StateSpace::shared && !variable->is_literal();
    }
    return !local_names_.contains(name);
  }

  void write_token(const std::string& token) {
    if (!is_name(token)) {
      text_ += token + ' ';
      return;
    }
    const auto [spelling, is_new] = spellings_.try_emplace(token);
    if (is_new) {
      spelling->second = keeps_name(token) ? token : fmt::format("#{}", spellings_.size());
      reached_.push_back(token);
    }
    text_ += spelling->second + ' ';
  }

  void write(const Tokens& tokens) {
    for (const std::string& token : tokens) write_token(token);
    text_ += ',';
  }

  void write(const Variable& variable) {
    text_ += variable.is_extern ? "extern " : "";
    write(variable.declarator);
    write(variable.initializer);
  }

  void write(const Statement& statement) {
    text_ += fmt::format("\n{} {} ", static_cast<int>(statement.kind), statement.guard_negated);
    write_token(statement.guard);
    if (statement.kind == Statement::Kind::label) {
      write_token(statement.word);
    } else {
      text_ += statement.word + ' ';
    }
    for (const Tokens& operand : statement.operands) write(operand);
    write(statement.variable);
  }

  /// Registers keep their names, since `%r<8>` declares some that it does not spell.
  void declare(const Variable& variable) {
    if (variable.space != StateSpace::reg) local_names_.insert(variable.name);
  }

  void write(const Function& function) {
    for (const Statement& statement : function.body) {
      if (statement.kind == Statement::Kind::label) local_names_.insert(statement.word);
      declare(statement.variable);
    }
    text_ += "\nfunction ";
    write_token(function.name);
    for (const auto* list : {&function.results, &function.parameters}) {
      text_ += '(';
      for (const Variable& variable : *list) {
        declare(variable);
        write(variable);
      }
    }
    for (const auto& [directive, numbers] : function.directives) {
      text_ += fmt::format("{} {};", directive, fmt::join(numbers, " "));
    }
    for (const Statement& statement : function.body) write(statement);
  }

  const Module& module_;
  std::set<std::string_view> local_names_;
  std::map<std::string_view, std::string> spellings_;
  std::deque<std::string_view> reached_;
  std::string text_;
};

}  // namespace

bool is_same_kernel(const Module& one, const Module& other, const std::string& entry) {
  return &one == &other || Canonicaliser(one).run(*one.function(entry)) ==
                               Canonicaliser(other).run(*other.function(entry));
}

}  // namespace fatkernel::ptx
