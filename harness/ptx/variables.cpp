#include "harness/ptx/variables.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>

#include <fmt/core.h>

#include "harness/ptx/operands.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel::ptx {
namespace {

Variable declare(StateSpace space, const std::string& name) {
  const bool is_register = space == StateSpace::reg;
  return {.name = name,
          .space = space,
          .type = "u64",
          .bytes = 8,
          .alignment = 8,
          .declarator = {is_register ? ".reg" : ".param", ".u64", name}};
}

Statement declare_register(const std::string& name) {
  return {.kind = Statement::Kind::declaration, .variable = declare(StateSpace::reg, name)};
}

/// Every constant that the kernel can address is one of the variables.
void read_constants_as_global(Statement& statement) {
  if (statement.kind != Statement::Kind::instruction || !statement.has("const")) return;
  constexpr std::string_view space = ".const";
  statement.word.replace(statement.word.find(space), space.size(),
                         statement.is("ld") ? ".global.nc" : ".global");
}

void pass_as_arguments(Function& entry, const std::vector<const Variable*>& variables) {
  std::vector<Statement> registers;
  std::vector<Statement> setup;
  const auto register_of = [](std::size_t i) { return fmt::format("%fk$variable_{}", i); };
  for (std::size_t i = 0; i < variables.size(); ++i) {
    Variable parameter = declare(StateSpace::param, fmt::format("fk$variable_{}", i));
    parameter.offset = divide_up(entry.parameter_bytes(), 8) * 8;
    registers.push_back(declare_register(register_of(i)));
    setup.push_back(
        {.word = "ld.param.u64", .operands = {{register_of(i)}, {"[", parameter.name, "]"}}});
    entry.parameters.push_back(std::move(parameter));
  }
  for (Statement& statement : entry.body) {
    for (Tokens& operand : statement.operands) {
      std::string& token = operand[is_address(operand) ? 1 : 0];
      const auto found = std::ranges::find(variables, token, &Variable::name);
      if (found == variables.end()) continue;
      token = register_of(found - variables.begin());
      if (is_address(operand) || operand.size() == 1) continue;
      // A register can have an offset only inside brackets.
      const std::string sum = register_of(registers.size());
      registers.push_back(declare_register(sum));
      setup.push_back({.word = "add.u64",
                       .operands = {{sum}, {token}, Tokens(operand.begin() + 2, operand.end())}});
      operand = {sum};
    }
  }
  const auto code = std::ranges::find_if(
      entry.body, [](const Statement& one) { return one.kind != Statement::Kind::declaration; });
  entry.body.insert(code, setup.begin(), setup.end());
  entry.body.insert(entry.body.begin(), registers.begin(), registers.end());
}

}  // namespace

std::vector<const Variable*> program_variables(const KernelFacts& kernel) {
  std::vector<const Variable*> variables;
  std::ranges::copy_if(kernel.variables, std::back_inserter(variables), [](const Variable* one) {
    return one->space != StateSpace::shared && !one->is_literal();
  });
  return variables;
}

std::string obstacle_to_binding(const KernelFacts& kernel) {
  const std::vector<const Variable*> variables = program_variables(kernel);
  for (const Function* function : kernel.functions) {
    for (const Statement& statement : function->body) {
      if (statement.is("isspacep") && statement.has("const") && !variables.empty()) {
        return "it asks whether an address is in __constant__ memory";
      }
      for (const std::string_view name : function->is_entry ? Names() : names_in(statement)) {
        if (std::ranges::count(variables, name, &Variable::name) == 0) continue;
        return "a function that it calls uses a __device__ or __constant__ variable; make that "
               "function __forceinline__ to have it fused";
      }
    }
  }
  return "";
}

std::vector<Function> bind_variables(const KernelFacts& kernel) {
  std::vector<Function> functions;
  for (const Function* function : kernel.functions) {
    std::ranges::for_each(functions.emplace_back(*function).body, read_constants_as_global);
  }
  pass_as_arguments(functions.front(), program_variables(kernel));
  return functions;
}

}  // namespace fatkernel::ptx
