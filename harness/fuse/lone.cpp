#include "harness/fuse/lone.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include <fmt/core.h>

#include "harness/fuse/control_flow.hpp"
#include "harness/fuse/operands.hpp"
#include "harness/model/prelude.hpp"

namespace fatkernel::ptx {
namespace {

/// Debugging information refers to every entry, so a module that has it keeps them all.
std::string print_needed(const Module& module, std::span<const LoneKernel> kernels) {
  std::set<const Function*> kept;
  std::vector<const Function*> pending;
  const auto keep = [&](const Function* function) {
    if (function != nullptr && kept.insert(function).second) pending.push_back(function);
  };
  const auto keep_named = [&](const Names& names) {
    for (const std::string_view name : names) keep(module.function(name));
  };
  for (const LoneKernel& kernel : kernels) {
    keep(module.function(kernel.facts->functions.front()->name));
  }
  for (const Variable& variable : module.variables) keep_named(names_in(variable.initializer));
  for (const Function& function : module.functions) {
    if (!function.is_entry || function.has_prototype || module.is_debug) keep(&function);
  }
  while (!pending.empty()) {  // What is kept may launch other entries.
    const Function* const function = pending.back();
    pending.pop_back();
    for (const Statement& statement : function->body) keep_named(names_in(statement));
  }
  std::map<std::size_t, std::size_t> cuts;
  for (const Function& function : module.functions) {
    if (!kept.contains(&function)) cuts[function.begin] = function.end;
  }
  std::string text;
  std::size_t from = module.header_end;
  for (const auto& [begin, end] : cuts) {
    text.append(module.text, from, begin - from);
    from = end;
  }
  return text.append(module.text, from);
}

/// How many of the entry's statements may run before its inputs are written: arithmetic, and tests
/// that lead straight to its end.
std::size_t count_harmless(const Function& entry) {
  const std::vector<Statement>& body = entry.body;
  const bool ends_plainly = body.size() > 1 && body.back().is("ret") && body.back().guard.empty();
  const std::string_view end = ends_plainly ? body[body.size() - 2].word : std::string_view();
  const auto is_harmless = [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::instruction) {
      return statement.kind == Statement::Kind::declaration;
    }
    if (statement.is("ld")) return statement.has("param") || statement.has("const");
    if (statement.is("bra")) return !statement.guard.empty() && statement.operands[0][0] == end;
    return !destinations(statement).empty() && !statement.is("call") && !synchronises(statement) &&
           std::ranges::none_of(statement.operands, is_address) && !reads_clock(statement);
  };
  return std::ranges::find_if_not(body, is_harmless) - body.begin();
}

/// A coherent variant has helpers of its own.
std::string print_body(const KernelFacts& kernel, const Function& function, Variant variant) {
  const Function& entry = *kernel.functions.front();
  std::string text;
  const bool waits_inside = &function == &entry && variant.prelude && !variant.traced;
  const std::size_t wait_at = waits_inside ? count_harmless(entry) : function.body.size();
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    Statement statement = function.body[i];
    if (i == wait_at) text += snippets({"wait_first"});
    if (&function == &entry) leave_by_label(statement);
    if (variant.coherent) make_coherent(statement);
    if (variant.coherent && statement.is("call")) {
      std::string& callee = statement.operands[callee_place(statement)][0];
      if (std::ranges::count(kernel.functions, callee, &Function::name) > 0) {
        callee += lone_name(entry, variant);
      }
    }
    text += print(statement);
  }
  return text;
}

std::string print_helpers(const KernelFacts& kernel, Variant variant) {
  std::string prototypes;
  std::string definitions;
  for (const Function* helper : std::span(kernel.functions).subspan(1)) {
    const std::string name = helper->name + lone_name(*kernel.functions.front(), variant);
    const std::string head = print_head(*helper, name, {}) + print_directives(*helper);
    prototypes += head + ";\n";
    definitions += fmt::format("{}{{\n{}}}\n", head, print_body(kernel, *helper, variant));
  }
  return prototypes + definitions;
}

std::string print_variant(const LoneKernel& kernel, Variant variant) {
  const Function& entry = *kernel.facts->functions.front();
  const std::vector<std::string> parameters = declarators_of(lone_parameters(variant, 0));
  std::string text = variant.coherent ? print_helpers(*kernel.facts, variant) : "";
  text += print_head(entry, lone_name(entry, variant), parameters) + print_directives(entry);
  if (!entry.directives.contains(".maxnreg") && !entry.directives.contains(".maxntid") &&
      !entry.directives.contains(".reqntid")) {
    text += fmt::format(".maxnreg {}\n", kernel.max_registers);
  }
  text += "{\n" + snippets({"registers", "own_block"});
  if (variant.prelude) text += snippets({"release", "this_block", "prefetch"});
  if (variant.prelude && variant.traced) text += snippets({"wait_first"});
  if (variant.traced) text += snippets({"trace_of_launch", "is_first_thread", "trace_start"});
  text += fmt::format("{{\n{}}}\nfk$leave:\n", print_body(*kernel.facts, entry, variant));
  // Worked out again, so that no register holds it throughout the kernel.
  if (variant.traced) text += snippets({"own_block", "trace_of_launch", "trace_end"});
  // A thread that left before the wait makes up for it, or the launch could end before the last.
  if (variant.prelude) text += snippets({"wait_first", "is_first_thread", "wait_last"});
  return text + "  ret;\n}\n";
}

}  // namespace

std::string print_home(const Module& module, const std::string& target,
                       std::span<const LoneKernel> kernels) {
  // The header takes as many lines as it did, so that the assembler's messages have the right ones.
  std::string text = print_header(module.is_debug ? target + ", debug" : target, module.version);
  std::ranges::replace(text, '\n', ' ');
  text.append(std::count(module.text.data(), module.text.data() + module.header_end, '\n'), '\n');
  text += print_needed(module, kernels) + '\n';
  for (const LoneKernel& kernel : kernels) {
    for (const Variant variant : kernel.variants) text += print_variant(kernel, variant);
  }
  return text;
}

std::string lone_name(const Function& function, Variant variant) {
  return fmt::format("{}{}{}{}", function.name, variant.prelude ? "$prelude" : "",
                     variant.traced ? "$traced" : "", variant.coherent ? "$coherent" : "");
}

std::vector<AddedParameter> lone_parameters(Variant variant, std::size_t offset) {
  std::vector<AddedParameter> parameters;
  if (variant.prelude) parameters = prelude_parameters(offset);
  if (variant.traced) parameters.push_back({"fk$block_records", offset + sizeof(Prelude), 8});
  return parameters;
}

}  // namespace fatkernel::ptx
