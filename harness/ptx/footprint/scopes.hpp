// What a name means at a place in a function. Inline assembly and calls declare the same names
// again and again, each time inside braces of their own.
#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {

/// Places are indices into the function's body. The function must outlive it.
class Scopes {
 public:
  explicit Scopes(const Function& function) : scopes_(1) {
    for (const auto* list : {&function.results, &function.parameters}) {
      for (const Variable& variable : *list) scopes_[0].variables[variable.name] = &variable;
    }
    std::size_t open = 0;
    for (const Statement& statement : function.body) {
      using Kind = Statement::Kind;
      if (statement.kind == Kind::label) scopes_[open].labels[statement.word] = scope_of_.size();
      if (statement.kind == Kind::declaration)
        scopes_[open].variables[statement.variable.name] = &statement.variable;
      if (statement.kind == Kind::close) open = scopes_[open].outer;
      if (statement.kind == Kind::open) {
        scopes_.push_back({open});
        open = scopes_.size() - 1;
      }
      scope_of_.push_back(open);
    }
  }

  /// Null unless the function declares it.
  [[nodiscard]] const Variable* variable(std::size_t at, std::string_view name) const {
    for (std::size_t id = scope_of_[at];; id = scopes_[id].outer) {
      // `%r12` is one of `%r<20>`.
      for (std::string_view stem = name; !stem.empty(); stem.remove_suffix(1)) {
        const auto found = scopes_[id].variables.find(stem);
        if (found != scopes_[id].variables.end() && declares(*found->second, name))
          return found->second;
        if (stem.back() < '0' || stem.back() > '9') break;
      }
      if (id == 0) return nullptr;
    }
  }

  /// The function's end if there is no such label.
  [[nodiscard]] std::size_t label(std::size_t at, std::string_view name) const {
    for (std::size_t id = scope_of_[at];; id = scopes_[id].outer) {
      const auto found = scopes_[id].labels.find(name);
      if (found != scopes_[id].labels.end()) return found->second;
      if (id == 0) return scope_of_.size();
    }
  }

 private:
  struct Scope {
    std::size_t outer = 0;
    std::map<std::string_view, const Variable*> variables{};
    std::map<std::string_view, std::size_t> labels{};
  };

  std::vector<Scope> scopes_;
  std::vector<std::size_t> scope_of_;
};

}  // namespace fatkernel::ptx
