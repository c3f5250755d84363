#include "harness/ptx/facts.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "harness/ptx/flow_graph.hpp"
#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

using NameSet = std::set<std::string_view>;

bool reads_any(const Statement& statement, const NameSet& names) {
  return std::ranges::any_of(sources(statement), [&](auto name) { return names.contains(name); });
}

/// Whether it added any.
bool add_destinations(const Statement& statement, NameSet& names) {
  const std::size_t before = names.size();
  for (const std::string_view name : destinations(statement)) names.insert(name);
  return names.size() > before;
}

/// Whether threads may get different results from it, though their operands are the same.
bool varies_by_itself(const Statement& statement, const Function& entry) {
  if (statement.is("ld")) {
    const std::string_view base =
        statement.operands.size() > 1 ? address_in(statement.operands[1]).base : "";
    return !statement.has("const") &&
           std::ranges::count(entry.parameters, base, &Variable::name) == 0;
  }
  return statement.is("call") || statement.is("activemask") || synchronises(statement) ||
         std::ranges::any_of(statement.operands, is_address);
}

template <class Test>
bool any_statement(const KernelFacts& kernel, Test test) {
  return std::ranges::any_of(kernel.functions, [&](const Function* function) {
    return std::ranges::any_of(function->body, test);
  });
}

/// The names that a function uses and does not declare. Inline assembly declares short ones, which
/// a module's variable may have too.
Names free_names(const Function& function) {
  Names names;
  std::vector<std::set<std::string_view>> scopes(1);
  for (const Statement& statement : function.body) {
    if (statement.kind == Statement::Kind::open) scopes.emplace_back();
    if (statement.kind == Statement::Kind::close) scopes.pop_back();
    if (statement.kind == Statement::Kind::declaration)
      scopes.back().insert(statement.variable.name);
    for (const std::string_view name : names_in(statement)) {
      const auto has_it = [&](const auto& scope) { return scope.contains(name); };
      if (std::ranges::none_of(scopes, has_it)) names.push_back(name);
    }
  }
  return names;
}

void gather_uses(const Module& module, KernelFacts& kernel) {
  std::set<std::string_view> seen = {kernel.functions.front()->name};
  for (std::size_t next = 0; next < kernel.functions.size(); ++next) {
    for (const std::string_view name : free_names(*kernel.functions[next])) {
      if (name.starts_with("%envreg")) kernel.cooperative = true;
      if (name == "%dynamic_smem_size") kernel.reads_dynamic_shared_size = true;
      if (name[0] == '%' || !seen.insert(name).second) continue;
      if (const Variable* variable = module.variable(name)) kernel.variables.push_back(variable);
      if (const Function* function = module.function(name)) {
        (function->is_defined ? kernel.functions : kernel.externals).push_back(function);
      }
    }
  }
}

/// Through tables of addresses a kernel also reaches variables that it never names.
std::vector<const Variable*> find_device_variables(const Module& module,
                                                   const KernelFacts& kernel) {
  std::vector<const Variable*> variables = kernel.variables;
  std::set<std::string_view> seen;
  for (const Variable* variable : variables) seen.insert(variable->name);
  for (std::size_t next = 0; next < variables.size(); ++next) {
    for (const std::string_view name : names_in(variables[next]->initializer)) {
      if (!seen.insert(name).second) continue;
      KernelFacts callee;
      if (const Variable* variable = module.variable(name)) variables.push_back(variable);
      if (const Function* function = module.function(name)) {
        callee.functions = {function};
        gather_uses(module, callee);
      }
      for (const Variable* variable : callee.variables) {
        if (seen.insert(variable->name).second) variables.push_back(variable);
      }
    }
  }
  std::erase_if(variables, [](const Variable* variable) {
    return variable->space != StateSpace::global || variable->is_literal() ||
           variable->bytes == 0 || variable->is_extern || variable->name.starts_with("_ZTV");
  });
  return variables;
}

std::optional<Extent> extent_of(const Function& entry, const char* directive) {
  const auto found = entry.directives.find(directive);
  if (found == entry.directives.end()) return std::nullopt;
  const auto side = [&](std::size_t axis) {
    const std::size_t stated = axis < found->second.size() ? found->second[axis] : 1;
    return static_cast<unsigned>(std::clamp<std::size_t>(stated, 1, 1 << 20));
  };
  return Extent{side(0), side(1), side(2)};
}

std::string find_no_loop(const KernelFacts& kernel) {
  const auto leaves_state = [](const Statement& statement) {
    if (statement.is("mbarrier") || statement.is("cp")) return true;
    if ((!statement.is("bar") && !statement.is("barrier")) || statement.has("warp")) return false;
    return statement.has("red") ? statement.operands.size() != 3
                                : statement.operands != std::vector<Tokens>{{"0"}};
  };
  if (any_statement(kernel, leaves_state)) return "it uses named barriers or asynchronous copies";
  for (const Function* helper : kernel.functions | std::views::drop(1)) {
    if (std::ranges::any_of(helper->body, synchronises)) return "a helper of it synchronises";
  }
  return may_skip_synchronisation(*kernel.functions.front())
             ? "some of its threads may return before a barrier or a warp's exchange"
             : "";
}

}  // namespace

bool synchronises(const Statement& statement) {
  static const NameSet names = {"bar",      "barrier", "elect",     "ldmatrix", "match",
                                "mbarrier", "mma",     "movmatrix", "redux",    "shfl",
                                "stmatrix", "vote",    "wmma"};
  return statement.kind == Statement::Kind::instruction && names.contains(statement.name());
}

bool may_skip_synchronisation(const Function& entry) {
  const std::vector<Statement>& body = entry.body;
  if (std::ranges::none_of(body, synchronises)) return false;
  const FlowGraph graph(entry);
  std::set<std::size_t> parting;
  NameSet varying = {"%tid",         "%laneid",         "%warpid",        "%lanemask_eq",
                     "%lanemask_le", "%lanemask_lt",    "%lanemask_ge",   "%lanemask_gt",
                     "%clock",       "%clock_hi",       "%clock64",       "%globaltimer",
                     "%smid",        "%globaltimer_lo", "%globaltimer_hi"};
  std::vector<bool> parted(body.size());  // Only some threads may get here.
  for (bool changed = true; changed;) {
    changed = false;
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (graph.forks(i) && reads_any(body[i], varying) && parting.insert(i).second) {
        for (const std::size_t at : graph.parted_after(i)) parted[at] = true;
        changed = true;
      }
      if (synchronises(body[i]) && (parted[i] || varying.contains(body[i].guard))) return true;
      if (parted[i] || varies_by_itself(body[i], entry) || reads_any(body[i], varying)) {
        changed = add_destinations(body[i], varying) || changed;
      }
    }
  }
  return false;
}

KernelFacts examine(const Module& module, const Function& entry) {
  KernelFacts kernel{.functions = {&entry}};
  gather_uses(module, kernel);
  // With -G, this_grid() reads those registers even if the grid is never synchronised.
  kernel.cooperative =
      kernel.cooperative && any_statement(kernel, [](const Statement& s) { return s.is("atom"); });
  kernel.polls = kernel.cooperative || polls_global_memory(kernel.functions);
  kernel.device_variables = find_device_variables(module, kernel);
  kernel.prints = std::ranges::count(kernel.externals, "vprintf", &Function::name) > 0;
  kernel.required_block = extent_of(entry, ".reqntid");
  if (const auto most = extent_of(entry, ".maxntid")) {
    kernel.max_threads = std::min(kernel.max_threads, most->volume());
  }
  kernel.cluster = extent_of(entry, ".reqnctapercluster").value_or(Extent());

  kernel.refuse(find_refusal(module, kernel));
  if (!kernel.refusal.empty()) return kernel;
  kernel.no_loop = find_no_loop(kernel);
  kernel.threads_cooperate =
      std::ranges::count(kernel.variables, StateSpace::shared, &Variable::space) > 0 ||
      any_statement(kernel, [](const Statement& statement) {
        return synchronises(statement) || statement.variable.space == StateSpace::shared;
      });
  const auto reads_texture = [](const Statement& statement) {
    return statement.is("tex") || statement.is("tld4") || statement.is("suld");
  };
  if (any_statement(kernel, reads_texture)) kernel.no_early_start = "it reads a texture or surface";
  kernel.uses_textures = any_statement(kernel, [&](const Statement& statement) {
    return reads_texture(statement) || statement.is("sust") || statement.is("suq") ||
           statement.is("txq");
  });
  return kernel;
}

}  // namespace fatkernel::ptx
