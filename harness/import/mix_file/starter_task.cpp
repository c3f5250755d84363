#include "harness/import/mix_file/starter_task.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <numeric>
#include <vector>

#include <fmt/format.h>

namespace fatkernel {
namespace {

using Kind = KernelParameter::Kind;
using Sizes = std::vector<std::size_t>;

bool mentions(const ptx::Statement& statement, const std::string& name) {
  return std::ranges::any_of(statement.operands, [&](const ptx::Tokens& operand) {
    return std::ranges::find(operand, name) != operand.end();
  });
}

/// Whether the kernel loads this parameter and turns it into an address of global memory.
bool is_used_as_address(const ptx::Function& kernel, std::size_t parameter) {
  return std::ranges::any_of(kernel.body, [&](const ptx::Statement& load) {
    if (!load.is("ld") || !mentions(load, kernel.parameters[parameter].name)) return false;
    const std::string loaded = ptx::print(load.operands[0]);
    return std::ranges::any_of(kernel.body, [&](const ptx::Statement& use) {
      const auto is_address = [&](const ptx::Tokens& operand) {
        return operand.size() > 1 && operand[0] == "[" && operand[1] == loaded;
      };
      return (use.is("cvta") && mentions(use, loaded)) ||
             std::ranges::any_of(use.operands, is_address);
    });
  });
}

bool uses_dynamic_shared(const ptx::Function& kernel, const ptx::Module& module) {
  return std::ranges::any_of(module.variables, [&](const ptx::Variable& variable) {
    return variable.space == ptx::StateSpace::shared && variable.is_extern &&
           std::ranges::any_of(kernel.body, [&](const ptx::Statement& statement) {
             return mentions(statement, variable.name);
           });
  });
}

Sizes directive(const ptx::Function& kernel, const std::string& name) {
  const auto found = kernel.directives.find(name);
  return found == kernel.directives.end() ? Sizes{} : found->second;
}

std::size_t product(const Sizes& sizes) {
  return std::reduce(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies());
}

template <class Item>
std::string extent(const std::vector<Item>& items) {
  return items.size() == 1 ? fmt::format("{}", items[0])
                           : fmt::format("[{}]", fmt::join(items, ", "));
}

Sizes without_trailing_ones(Sizes sizes) {
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  return sizes;
}

std::string shape_of(const ptx::Function& kernel, const ptx::Module& module) {
  constexpr std::size_t usual_threads = 256;
  const Sizes bound = directive(kernel, ".maxntid");
  Sizes block = without_trailing_ones(directive(kernel, ".reqntid"));
  if (block.empty())
    block = {bound.empty() ? usual_threads : std::min(usual_threads, product(bound))};
  const std::size_t threads = product(block);

  std::vector<std::string> grid{fmt::format("ceil_div(n, {})", threads)};
  const Sizes cluster = without_trailing_ones(directive(kernel, ".reqnctapercluster"));
  if (!cluster.empty()) {
    grid = {fmt::format("\"ceil_div(n, {}) * {}\"", threads * product(cluster), cluster[0])};
    for (std::size_t i = 1; i < cluster.size(); ++i) grid.push_back(std::to_string(cluster[i]));
  }
  std::string lines = fmt::format("    grid: {}\n    block: {}\n", extent(grid), extent(block));
  if (uses_dynamic_shared(kernel, module)) {
    lines += fmt::format("    shared: {}  # bytes of extern __shared__ memory\n",
                         threads * sizeof(double));
  }
  return lines;
}

/// Each gets an `init`, since a kernel may read through a pointer that is not const.
std::string buffer_for(const std::string& name, const KernelParameter& pointer) {
  constexpr std::size_t guessed_bytes = 64;
  const bool is_typed = pointer.kind == Kind::pointer && pointer.type;
  const std::size_t elements = is_typed ? pointer.pointee_elements : guessed_bytes;
  // Random bytes would make no valid bool or struct.
  const bool takes_any = is_typed && !pointer.spelling.starts_with("bool");
  return fmt::format("  {}: {{type: {}, size: n{}, init: {}}}{}\n", name,
                     name_of(is_typed ? *pointer.type : ElementType::u8),
                     elements == 1 ? "" : fmt::format(" * {}", elements),
                     takes_any ? "random" : "0",
                     is_typed ? "" : "  # the size of an element is a guess");
}

std::string placeholder_for(const KernelParameter& parameter) {
  if (parameter.kind == Kind::pointer) return "null";
  if (parameter.kind == Kind::aggregate) return fmt::format("{{zeros: {}}}", parameter.bytes);
  if (parameter.kind == Kind::boolean) return "false";
  if (is_float(*parameter.type)) return "1.0";
  // An integer with a name of its own is probably an enum.
  const bool is_named = std::isdigit(static_cast<unsigned char>(parameter.spelling[0])) == 0;
  if (parameter.kind == Kind::integer && is_named) return "0";
  return parameter.bytes >= 4 ? "n" : "1";
}

}  // namespace

StarterTask guess_task(const std::string& task, const SourceKernel& kernel,
                       const ptx::Module& module) {
  const ptx::Function& function = *module.function(kernel.place.entry);
  StarterTask guess{.launch = shape_of(function, module)};
  guess.launch += kernel.parameters.empty() ? "    args: []\n" : "    args:\n";
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const KernelParameter& parameter = kernel.parameters[i];
    const bool points_to_code = parameter.spelling.ends_with(')');
    const bool takes_buffer = (parameter.kind == Kind::pointer && !points_to_code) ||
                              (parameter.kind == Kind::integer && parameter.bytes == 8 &&
                               is_used_as_address(function, i));
    const std::string value =
        takes_buffer ? fmt::format("{}_{}", task, i) : placeholder_for(parameter);
    if (takes_buffer) guess.buffers += buffer_for(value, parameter);
    guess.launch +=
        fmt::format("      - {:<20}  # {}{}\n", value, parameter.spelling,
                    parameter.kind == Kind::aggregate ? "; any pointers in it are null" : "");
  }
  return guess;
}

}  // namespace fatkernel
