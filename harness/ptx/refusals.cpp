// The splicer takes only what is listed here as safe. A few things outside the lists have names of
// their own, so that users know what to look for.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "harness/ptx/facts.hpp"
#include "harness/ptx/operands.hpp"

namespace fatkernel::ptx {
namespace {

using NameSet = std::set<std::string_view>;

constexpr const char* uses_clusters = "it uses thread block clusters";
constexpr const char* uses_function_pointer = "it uses a function pointer";

constexpr const char* over_aligned = "its shared memory is aligned to over 1,024 bytes";

bool is_over_aligned(const Variable& variable) {
  return variable.space == StateSpace::shared && variable.alignment > 1024;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// `list` is words with a space on each side.
bool is_among(std::string_view word, std::string_view list) {
  return contains(list, fmt::format(" {} ", word));
}

/// Of the instructions that are rewritten. The assembler judges the others.
bool is_well_formed(const Statement& statement) {
  const std::vector<Tokens>& operands = statement.operands;
  if (statement.is("bra")) return operands.size() == 1;
  if (statement.is("call")) {
    const std::size_t callee = callee_place(statement);
    return operands.size() > callee && operands[callee].size() == 1 &&
           (operands.size() == callee + 1 || operands[callee + 1][0] == "(");
  }
  if (!statement.is("mov") || operands.size() != 2 || !is_index(operands[1][0])) return true;
  const std::size_t names = names_in(operands[0]).size();
  return statement.has("v4") && (names == 1 || names == 4);
}

std::string refuse_instruction(const Statement& statement) {
  constexpr std::string_view safe =
      " abs activemask add addc and atom bar barrier bfe bfi bfind bmsk bra brev brx call clz cnot"
      " copysign cos cp createpolicy cvt cvta div dp2a dp4a elect ex2 exit fence fma fns"
      " griddepcontrol isspacep ld ldmatrix ldu lg2 lop3 mad mad24 madc match max mbarrier membar "
      "min mma mov movmatrix mul"
      " mul24 nanosleep neg not or popc prefetch prefetchu prmt rcp red redux rem ret rsqrt sad"
      " selp set setp shf shfl shl shr sin slct sqrt st stmatrix sub subc suld suq sust szext tanh"
      " testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad"
      " vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wmma"
      " xor ";
  const std::string_view name = statement.name();
  if (statement.has("bulk") || contains(statement.word, "tensormap")) return "it uses TMA";
  if (contains(statement.word, "cluster") || name == "mapa") return uses_clusters;
  if (!is_well_formed(statement)) return fmt::format("a {} of it is malformed", name);
  if (name == "alloca") return "it uses alloca";
  const bool of_parameters =
      statement.has("param") && (name == "isspacep" || (name == "cvta" && statement.has("to")));
  if (of_parameters) return fmt::format("it uses {}", statement.word);
  return is_among(name, safe) ? "" : fmt::format("it uses {}", name);
}

std::string refuse_special_register(std::string_view token) {
  constexpr std::string_view safe =
      " %laneid %warpid %nwarpid %smid %nsmid %lanemask_eq %lanemask_le %lanemask_lt %lanemask_ge"
      " %lanemask_gt %clock %clock_hi %clock64 %globaltimer %globaltimer_lo %globaltimer_hi"
      " %dynamic_smem_size ";
  const std::string_view base = base_of(token);
  const std::string_view lane = token.substr(base.size());
  if (is_among(token, safe)) return "";
  if (is_index(base) && (lane.empty() || is_among(lane, " .x .y .z .w "))) {
    return "";
  }
  if (contains(token, "cluster")) return uses_clusters;
  if (token.starts_with("%reserved_smem")) {
    return "it uses reserved shared memory, as tiles of over 32 threads do";
  }
  return fmt::format("it reads {}", token);
}

/// Checks one function. The splicer replaces names wherever they stand, so none of those may be
/// declared twice.
class FunctionCheck {
 public:
  FunctionCheck(const KernelFacts& kernel, const Function& function, const NameSet& shared_names)
      : kernel_(kernel), function_(function), shared_names_(shared_names) {}

  std::string refusal() {
    for (const auto* list : {&function_.results, &function_.parameters}) {
      for (const Variable& parameter : *list) declare(parameter);
    }
    for (const Statement& statement : function_.body) {
      if (statement.kind == Statement::Kind::declaration) declare(statement.variable);
      if (statement.kind == Statement::Kind::label) declare(statement.word);
    }
    for (const Statement& statement : function_.body) {
      if (statement.kind == Statement::Kind::instruction) check(statement);
      if (statement.kind != Statement::Kind::directive) continue;
      if (statement.word.starts_with(".call")) refuse(uses_function_pointer);
      if (!is_among(statement.word, " .pragma .branchtargets ")) {
        refuse(fmt::format("it uses {}", statement.word));
      }
    }

    return refusal_;
  }

 private:
  void refuse(std::string reason) {
    if (refusal_.empty()) refusal_ = std::move(reason);
  }

  void declare(std::string_view name, bool is_shared = false) {
    ++declarations_[name];
    const bool taken = std::ranges::count(kernel_.variables, name, &Variable::name) > 0 ||
                       names_function(name) || (!is_shared && shared_names_.contains(name)) ||
                       (moved_.contains(name) && declarations_[name] > 1);
    if (taken || contains(name, "fk$")) refuse(fmt::format("its name {} is not unique", name));
  }

  void declare(const Variable& variable) {
    const StateSpace space = variable.space;
    const bool of_kernel = function_.is_entry && function_.parameters.data() <= &variable &&
                           &variable < function_.parameters.data() + function_.parameters.size();
    if (of_kernel || space == StateSpace::shared || variable.name.starts_with("__local_depot")) {
      moved_.insert(variable.name);
    }
    declare(variable.name, space == StateSpace::shared);
    if (is_over_aligned(variable)) refuse(over_aligned);
    if (space == StateSpace::reg) registers_.emplace(variable.name, &variable);
    if (space == StateSpace::param) parameters_.emplace(variable.name, &variable);
    if (space == StateSpace::global || space == StateSpace::constant) {
      refuse(fmt::format("it declares the variable {} inside a function", variable.name));
    }
  }

  [[nodiscard]] bool names_function(std::string_view name) const {
    return std::ranges::count(kernel_.functions, name, &Function::name) > 0 ||
           std::ranges::count(kernel_.externals, name, &Function::name) > 0;
  }

  [[nodiscard]] bool is_register(std::string_view name) const {
    return std::ranges::any_of(registers_,
                               [&](const auto& known) { return declares(*known.second, name); });
  }

  void check(const Statement& statement) {
    refuse(refuse_instruction(statement));
    const std::string_view callee = statement.is("call") ? call_in(statement).callee : "";
    if (statement.is("call") && !names_function(callee)) refuse(uses_function_pointer);
    if (!function_.is_entry) check_in_helper(statement);
    std::size_t globals = 0;
    for (const Tokens& operand : statement.operands) {
      for (std::size_t i = 0; i < operand.size(); ++i) {
        const std::string& token = operand[i];
        if (!is_name(token)) continue;
        if (token[0] == '%' && !is_register(base_of(token))) refuse(refuse_special_register(token));
        if (token[0] == '%') continue;
        if (token != callee && names_function(token)) refuse(uses_function_pointer);
        const auto variable = std::ranges::find(kernel_.variables, token, &Variable::name);
        const bool of_module = variable != kernel_.variables.end();
        globals += of_module && (*variable)->space == StateSpace::global ? 1 : 0;
        const bool leads = i == (is_address(operand) ? 1U : 0U) &&
                           (i + 1 == operand.size() || is_among(operand[i + 1], " + ] "));
        if ((of_module || moved_.contains(token)) && (!leads || globals > 1)) {
          refuse(fmt::format("it addresses {} in a way that cannot be moved", token));
        }
        if (!is_address(operand) && moved_.contains(token) && parameters_.contains(token) &&
            parameters_.at(token)->alignment > 16) {
          refuse("it takes the address of an argument that is aligned to over 16 bytes");
        }
      }
    }
  }

  void check_in_helper(const Statement& statement) {
    if (statement.is("exit")) refuse("a helper of it ends the thread");
    if (!statement.has("param") || statement.is("st")) return;
    const bool by_name = statement.operands.size() > 1 &&
                         parameters_.contains(address_in(statement.operands[1]).base);
    if (!by_name) refuse("a helper of it reads parameters through a pointer");
  }

  const KernelFacts& kernel_;
  const Function& function_;
  const NameSet& shared_names_;  // Of all the kernel's functions.
  NameSet moved_;                // The function's own names that the splicer replaces.
  std::map<std::string_view, int> declarations_;
  std::map<std::string_view, const Variable*> registers_;
  std::map<std::string_view, const Variable*> parameters_;
  std::string refusal_;
};

std::string refuse_variable(const Module& module, const Variable& variable) {
  if (is_over_aligned(variable)) return over_aligned;
  if (variable.is_managed) return "it uses a __managed__ variable";
  if (variable.type.ends_with("ref")) return "it uses a texture or surface reference";
  if (variable.is_extern && variable.space != StateSpace::shared) {
    return fmt::format("it uses {}, which another file defines", variable.name);
  }
  if (variable.space == StateSpace::local || variable.space == StateSpace::reg) {
    return fmt::format("it uses {}, which is local but in no function", variable.name);
  }
  if (variable.space != StateSpace::constant && !variable.is_literal()) return "";
  // These are copied, and the copy would point into the original's module.
  for (const std::string_view name : names_in(variable.initializer)) {
    const Variable* target = module.variable(name);
    if (name != "generic" &&
        (variable.is_literal() || target == nullptr || target->space != StateSpace::global)) {
      return fmt::format("the constant {} holds an address", variable.name);
    }
  }
  return "";
}

/// Drops functions that call none of those that are left. Any that stay call each other.
bool is_recursive(const KernelFacts& kernel) {
  std::map<std::string_view, NameSet> callees;
  for (const Function* function : kernel.functions) {
    NameSet& own = callees[function->name];
    for (const Statement& statement : function->body) {
      if (statement.is("call")) own.insert(call_in(statement).callee);
    }
  }
  const auto is_leaf = [&](const auto& caller) {
    return std::ranges::none_of(caller.second, [&](auto name) { return callees.contains(name); });
  };
  while (std::erase_if(callees, is_leaf) > 0) {
  }
  return !callees.empty();
}

}  // namespace

std::string find_refusal(const Module& module, const KernelFacts& kernel) {
  if (module.is_debug) return "it was compiled with -G";
  if (module.architecture() < 70) {
    return fmt::format("it was compiled for {}, whose warps run in lockstep", module.target);
  }
  if (kernel.cooperative) return "it synchronises the whole grid (grid sync)";

  for (const auto& [directive, numbers] : kernel.functions.front()->directives) {
    if (contains(directive, "cluster") && directive != ".maxclusterrank") return uses_clusters;
    if (!is_among(directive, " .maxntid .reqntid .minnctapersm .maxnreg .maxclusterrank ")) {
      return fmt::format("it uses {}", directive);
    }
  }
  for (const Function* external : kernel.externals) {
    if (is_among(external->name, " vprintf __assertfail malloc free ")) continue;
    return fmt::format("it calls {}, which its file does not define", external->name);
  }
  NameSet shared_names;
  for (const Function* function : kernel.functions) {
    for (const Statement& statement : function->body) {
      const Variable& variable = statement.variable;
      if (variable.space == StateSpace::shared && !shared_names.insert(variable.name).second) {
        return fmt::format("its name {} is not unique", variable.name);
      }
    }
  }
  for (const Function* function : kernel.functions) {
    if (function->is_entry && function != kernel.functions.front()) return uses_function_pointer;
    std::string reason = FunctionCheck(kernel, *function, shared_names).refusal();
    if (!reason.empty()) return reason;
  }
  for (const Variable* variable : kernel.variables) {
    if (std::string reason = refuse_variable(module, *variable); !reason.empty()) return reason;
  }
  if (kernel.polls) return "it polls global memory, as if for another block";
  // The stack that it has alone could not be promised.
  return is_recursive(kernel) ? "it uses recursion" : "";
}

}  // namespace fatkernel::ptx
