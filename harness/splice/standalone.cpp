#include "harness/splice/standalone.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/core.h>

#include "harness/model/backend.hpp"
#include "harness/ptx/excerpt.hpp"
#include "harness/ptx/facts.hpp"
#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

/// How many of the entry's statements may run before its inputs are written: arithmetic, and tests
/// that lead straight to its end. A traced thread must not pass by the reading of its start.
std::size_t count_harmless(const Function& entry, bool traced) {
  const std::vector<Statement>& body = entry.body;
  const bool ends_plainly = body.size() > 1 && body.back().is("ret") && body.back().guard.empty();
  const std::string_view end = ends_plainly ? body[body.size() - 2].word : std::string_view();
  const auto is_harmless = [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::instruction) {
      return statement.kind == Statement::Kind::declaration;
    }
    if (is_own_launch_control(statement)) return true;
    if (statement.is("ld")) return statement.has("param") || statement.has("const");
    if (statement.is("bra"))
      return !traced && !statement.guard.empty() && statement.operands[0][0] == end;
    return !destinations(statement).empty() && !statement.is("call") && !synchronises(statement) &&
           std::ranges::none_of(statement.operands, is_address) && !reads_clock(statement);
  };
  return std::ranges::find_if_not(body, is_harmless) - body.begin();
}

/// The module's own helpers serve a variant unless their loads or their arithmetic had to change.
bool has_own_helpers(const KernelFacts& kernel, Variant variant) {
  return variant.coherent || kernel.is_pinned || kernel.takes_variables;
}

bool exits_in_helper(const KernelFacts& kernel) {
  return std::ranges::any_of(std::span(kernel.functions).subspan(1), [](const Function* helper) {
    return std::ranges::any_of(helper->body, [](const Statement& one) { return one.is("exit"); });
  });
}

bool waits_in_body(const KernelFacts& kernel, Variant variant) {
  return variant.prologue && !(variant.traced && exits_in_helper(kernel));
}

std::string print_body(const KernelFacts& kernel, const Function& function, Variant variant) {
  const Function& entry = *kernel.functions.front();
  std::string text;
  const bool waits_inside = &function == &entry && waits_in_body(kernel, variant);
  const std::size_t wait_at =
      waits_inside ? count_harmless(entry, variant.traced) : function.body.size();
  for (std::size_t i = 0; i < function.body.size(); ++i) {
    Statement statement = function.body[i];
    if (i == wait_at) text += snippets({"wait_first"});
    if (i == wait_at && variant.traced) text += snippets({"trace_start"});
    if (is_own_launch_control(statement)) continue;
    if (&function == &entry) leave_by_label(statement);
    if (variant.coherent) make_coherent(statement);
    if (has_own_helpers(kernel, variant) && statement.is("call")) {
      std::string& callee = statement.operands[callee_place(statement)][0];
      if (std::ranges::count(kernel.functions, callee, &Function::name) > 0) {
        callee += standalone_name(entry, variant);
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
    const std::string name = helper->name + standalone_name(*kernel.functions.front(), variant);
    const std::string head = print_head(*helper, name, {}) + print_directives(*helper);
    prototypes += head + ";\n";
    definitions += fmt::format("{}{{\n{}}}\n", head, print_body(kernel, *helper, variant));
  }
  return prototypes + definitions;
}

std::string print_variant(const StandaloneKernel& kernel, Variant variant) {
  const Function& entry = *kernel.facts->functions.front();
  const std::vector<std::string> parameters =
      declarators_of(standalone_parameters(entry, variant, 0));
  std::string text =
      has_own_helpers(*kernel.facts, variant) ? print_helpers(*kernel.facts, variant) : "";
  text += print_head(entry, standalone_name(entry, variant), parameters) + print_directives(entry);
  if (!entry.directives.contains(".maxnreg") && !entry.directives.contains(".maxntid") &&
      !entry.directives.contains(".reqntid")) {
    text += fmt::format(".maxnreg {}\n", kernel.max_registers);
  }
  text += "{\n" + snippets({"registers", "own_block"});
  if (variant.prologue) text += snippets({"release"});
  if (may_prefetch(entry, variant)) {
    text += with_table_loads(
        snippets({"table_in_parameters", "this_block", "prefetch", "fetch_slices"}), "ld.param");
  }
  if (!waits_in_body(*kernel.facts, variant)) {
    if (variant.prologue) text += snippets({"wait_first"});
    if (variant.traced) text += snippets({"trace_start"});
  }
  // A block that never gets to the end still leaves a record, of no length.
  if (variant.traced && exits_in_helper(*kernel.facts))
    text += snippets({"trace_of_launch", "trace_whole"});
  text += fmt::format("{{\n{}}}\nfk$leave:\n", print_body(*kernel.facts, entry, variant));
  // Worked out again, so that no register holds it throughout the kernel.
  if (variant.traced) {
    text += snippets({"own_block", "trace_of_launch"});
    if (kernel.facts->threads_cooperate) text += snippets({"pass_barrier"});
    text += snippets({"trace_whole"});
  }
  // A thread that left before the wait makes up for it, or the launch could end before the last.
  if (variant.prologue) text += snippets({"wait_first", "is_first_thread", "wait_last"});
  return text + "  ret;\n}\n";
}

}  // namespace

std::string print_home(const Module& module, const std::string& target,
                       std::span<const StandaloneKernel> kernels, bool keeps_variables) {
  // The header takes as many lines as it did, so that the assembler's messages have the right ones.
  std::string text = print_header(module.is_debug ? target + ", debug" : target, module.version);
  std::ranges::replace(text, '\n', ' ');
  text.append(std::count(module.text.data(), module.text.data() + module.header_end, '\n'), '\n');
  std::vector<const KernelFacts*> originals(kernels.size());
  std::ranges::transform(kernels, originals.begin(), &StandaloneKernel::facts);
  text += print_excerpt(module, originals, {}, keeps_variables).substr(module.header_end) + '\n';
  for (const StandaloneKernel& kernel : kernels) {
    for (const Variant variant : kernel.variants) text += print_variant(kernel, variant);
  }
  return text;
}

std::string standalone_name(const Function& function, Variant variant) {
  return fmt::format("{}{}{}{}{}", function.name, variant.takes_variables ? "$variables" : "",
                     variant.prologue ? "$prologue" : "", variant.traced ? "$traced" : "",
                     variant.coherent ? "$coherent" : "");
}

bool may_prefetch(const Function& entry, Variant variant) {
  return variant.prologue &&
         entry.parameter_bytes() + (2 * sizeof(StandaloneValues)) <= max_parameter_bytes;
}

std::vector<AddedParameter> standalone_parameters(const Function& entry, Variant variant,
                                                  std::size_t offset) {
  std::vector<AddedParameter> parameters;
  if (variant.prologue) parameters = prologue_parameters(offset);
  if (variant.traced) {
    parameters.push_back({"fk$block_records", offset + offsetof(StandaloneValues, records), 8});
  }
  if (may_prefetch(entry, variant)) {
    parameters.push_back({"fk$table", offset + offsetof(StandaloneValues, prefetches),
                          sizeof(StandaloneValues::prefetches)});
  }
  return parameters;
}

}  // namespace fatkernel::ptx
