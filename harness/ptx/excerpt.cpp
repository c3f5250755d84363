#include "harness/ptx/excerpt.hpp"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

/// Debugging information refers to every entry, so a module that has it keeps them all.
std::set<const Function*> needed_functions(const Module& module,
                                           std::span<const KernelFacts* const> kernels) {
  std::set<const Function*> kept;
  std::vector<const Function*> pending;
  const auto keep = [&](const Function* function) {
    if (function != nullptr && kept.insert(function).second) pending.push_back(function);
  };
  const auto keep_named = [&](const Names& names) {
    for (const std::string_view name : names) keep(module.function(name));
  };
  for (const KernelFacts* kernel : kernels) keep(module.function(kernel->functions.front()->name));
  for (const Variable& variable : module.variables) keep_named(names_in(variable.initializer));
  for (const Function& function : module.functions) {
    if (!function.is_entry || function.has_prototype || module.is_debug) keep(&function);
  }
  while (!pending.empty()) {  // What is kept may launch other entries.
    const Function* const function = pending.back();
    pending.pop_back();
    for (const Statement& statement : function->body) keep_named(names_in(statement));
  }
  return kept;
}

std::set<std::string_view> names_used(const Module& module, const std::set<const Function*>& kept) {
  std::set<std::string_view> used;
  const auto add = [&](const Names& names) { used.insert(names.begin(), names.end()); };
  for (const Variable& variable : module.variables) add(names_in(variable.initializer));
  for (const Function* function : kept) {
    for (const Statement& statement : function->body) add(names_in(statement));
  }
  return used;
}

}  // namespace

std::string print_excerpt(const Module& module, std::span<const KernelFacts* const> kernels,
                          std::span<const Function> edited, bool keeps_variables) {
  const std::set<const Function*> kept = needed_functions(module, kernels);
  std::map<std::size_t, std::pair<std::size_t, std::string>> edits;  // From, to, and the new text.
  for (const Function& function : module.functions) {
    if (!kept.contains(&function)) edits[function.begin] = {function.end, ""};
  }
  if (!keeps_variables && !module.is_debug) {
    const std::set<std::string_view> named = names_used(module, kept);
    for (const Variable& variable : module.variables) {
      if (variable.space != StateSpace::global || named.contains(variable.name)) continue;
      edits[variable.begin] = {variable.end, ""};
    }
  }
  for (const Function& function : edited) {
    std::string body = "{\n";
    for (const Statement& statement : function.body) body += print(statement);
    edits[function.body_begin] = {function.end, body + "}"};
  }
  std::string text;
  std::size_t from = 0;
  for (const auto& [begin, edit] : edits) {
    text.append(module.text, from, begin - from).append(edit.second);
    from = edit.first;
  }
  return text.append(module.text, from);
}

}  // namespace fatkernel::ptx
