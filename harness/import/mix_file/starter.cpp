#include "harness/import/mix_file/starter.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "harness/ptx/ptx.hpp"
#include "harness/toolchain/nvcc/nvcc_flags.hpp"

namespace fatkernel {
namespace {

/// Whole lines, indented.
struct StarterTask {
  std::string buffers{};  ///< To go under `buffers`.
  std::string launch{};   ///< The task's keys from `grid` to `args`.
};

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

/// Guesses at how to launch a kernel, in the words of a mix file that has a param `n`. The buffers
/// are named after `task`.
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

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

constexpr const char* opening =
    "# Sizes, shapes and arguments are placeholders: put in those of your program. Tasks mean "
    "what\n"
    "# they would if run in this order, so give one buffer to the tasks that share data. A buffer\n"
    "# that is written before it is read needs no `init`.\n"
    "version: 1\n";

std::string yaml_string(const std::string& text) {
  YAML::Emitter yaml;
  yaml << YAML::DoubleQuoted << text;
  if (YAML::Load(yaml.c_str()).Scalar() != text) {
    throw InputError(fmt::format("cannot write {} in a mix file: it is not UTF-8", yaml.c_str()));
  }
  return yaml.c_str();
}

std::string yaml_list(Lines texts) {
  for (std::string& text : texts) text = yaml_string(text);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

bool finds(const Sources& sources, const KernelName& name, const SourceKernel& kernel) {
  try {
    return &sources.kernel(name) == &kernel;
  } catch (const InputError&) {
    return false;
  }
}

/// A name that several files have is fine here, since each of their kernels gets a task.
void require_kernel(const Sources& sources, const KernelName& name) {
  for (const SourceKernel& kernel : sources.kernels()) {
    if (finds(sources, {name.name, kernel.place.module}, kernel)) return;
  }
  static_cast<void>(sources.kernel(name));  // It throws the reason.
}

/// Reading the mix file instantiates a template in each file and namespace that its name fits, so
/// an instance is named in full.
KernelName name_for(const Sources& sources, const SourceKernel& kernel,
                    const SourceRequest& request) {
  CppName full = demangle(kernel.place.entry);
  const ModuleId module = kernel.place.module;
  const std::string shortest = sources.name_of(kernel);
  if (full.template_arguments.empty()) {
    return {shortest, finds(sources, {shortest}, kernel) ? std::nullopt : std::optional(module)};
  }
  if (!shortest.ends_with(')')) full.parameters.reset();
  KernelName name{shortest == kernel.place.entry ? shortest : full.text()};
  for (const KernelName& wanted : request.wanted) {
    if (wanted.name.find('<') != std::string::npos &&
        finds(sources, {wanted.name, module}, kernel)) {
      name.name = wanted.name;
    }
  }
  if (sources.modules().size() > 1) name.source = module;
  return name;
}

/// Gives each kernel's task a name of its own.
class TaskNames {
 public:
  explicit TaskNames(const Sources& sources) {
    for (const SourceKernel& kernel : sources.kernels()) copies_[stem_for(kernel)] = 0;
  }

  /// A second `blur` is `blur_2`, unless a kernel is called that.
  std::string next(const SourceKernel& kernel) {
    std::string stem = stem_for(kernel);
    int& copy = copies_.at(stem);
    if (++copy == 1) return stem;
    while (copies_.contains(fmt::format("{}_{}", stem, copy))) ++copy;
    return fmt::format("{}_{}", stem, copy);
  }

 private:
  static std::string stem_for(const SourceKernel& kernel) {
    std::string stem = demangle(kernel.place.entry).path.back();
    std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return stem;
  }

  std::map<std::string, int> copies_;
};

/// Those that host code brings in from Thrust or CUB are not the user's to launch.
bool is_offered(const SourceKernel& kernel) {
  return !is_library_name(demangle(kernel.place.entry));
}

std::string list_kernels(const Sources& sources) {
  std::string text;
  for (ModuleId module = 0; module < sources.modules().size(); ++module) {
    text += fmt::format("{}\n", sources.modules()[module]->name);
    for (const SourceKernel& kernel : sources.kernels()) {
      if (kernel.place.module != module || !is_offered(kernel)) continue;
      CppName name = demangle(kernel.place.entry);
      name.parameters.emplace();
      for (const KernelParameter& parameter : kernel.parameters) {
        name.parameters->push_back(parameter.spelling);
      }
      text += fmt::format("  {}\n", name.text());
    }
  }
  return text;
}

/// An instance of each.
Lines unused_templates(const Sources& sources, const SourceRequest& request) {
  std::set<Lines> seen;
  for (const SourceKernel& kernel : sources.kernels()) {
    const CppName name = demangle(kernel.place.entry);
    if (!name.template_arguments.empty()) seen.insert(name.path);
  }
  Lines unused;
  for (const std::vector<CppName>& of_file : templates_in(request)) {
    for (const CppName& name : of_file) {
      if (!is_library_name(name) && seen.insert(name.path).second)
        unused.push_back(fmt::format("'{}'", name.text()));
    }
  }
  return unused;
}

std::string symbols_as_comments(const Sources& sources) {
  std::string text;
  std::set<std::string> seen;
  for (const SourceVariable& symbol : sources.variables()) {
    if (!seen.insert(symbol.name).second) continue;
    const ptx::Variable& variable = *symbol.variable;
    const bool is_typed = element_type_named(variable.type).has_value();
    const bool is_constant = variable.space == ptx::StateSpace::constant;
    const std::string name = yaml_string(symbol.name);
    const std::string about =
        fmt::format("{}, {} bytes", is_constant ? "__constant__" : "__device__", variable.bytes);
    text += variable.initializer.empty()
                ? fmt::format("#   {}: {{type: {}, init: 0}}  # {}\n", name,
                              is_typed ? variable.type : "u8", about)
                : fmt::format("#   # {} ({}) has a value from its source.\n", name, about);
  }
  if (text.empty()) return text;
  return fmt::format("# Host code does not run, so set here what it would set.\n# symbols:\n{}",
                     text);
}

}  // namespace

Starter make_starter(const SourceRequest& request, const fs::path& mix_file) {
  const Sources sources(request);
  for (const KernelName& name : request.wanted) require_kernel(sources, name);
  const Lines templates = unused_templates(sources, request);
  const std::string hint =
      templates.empty() ? ""
                        : fmt::format(
                              "These templates yield no kernel until a task or --kernel names an "
                              "instance, such as {}",
                              fmt::join(templates, ", "));

  const fs::path from = fs::absolute(request.folder / ".");
  const fs::path to = fs::absolute(mix_file).parent_path();
  Lines files;
  for (const fs::path& file : request.files) {
    const fs::path folder = fs::relative((from / file).parent_path(), to);
    files.push_back((folder / file.filename()).lexically_normal());
  }

  std::string buffers;
  std::string tasks;
  TaskNames task_names(sources);
  for (const SourceKernel& kernel : sources.kernels()) {
    if (!is_offered(kernel)) continue;
    const std::string task = task_names.next(kernel);
    const KernelName name = name_for(sources, kernel, request);
    const StarterTask guess = guess_task(task, kernel, *sources.modules()[kernel.place.module]);
    buffers += guess.buffers;
    tasks +=
        fmt::format("  - name: {}\n    kernel: {}\n", yaml_string(task), yaml_string(name.name));
    if (name.source) tasks += fmt::format("    source: {}\n", yaml_string(files[*name.source]));
    tasks += guess.launch;
  }
  if (tasks.empty()) {
    throw InputError(fmt::format("the sources have no kernel{}{}", hint.empty() ? "" : ". ", hint));
  }

  Starter starter{list_kernels(sources), fmt::format("{}sources: {}\n", opening, yaml_list(files))};
  if (!request.nvcc_flags.empty()) {
    starter.mix +=
        fmt::format("nvcc_flags: {}\n", yaml_list(rebase_flags(request.nvcc_flags, from, to)));
  }
  starter.mix += "params: {n: 65536}\n";
  if (!buffers.empty()) starter.mix += fmt::format("buffers:\n{}", buffers);
  starter.mix += fmt::format("{}tasks:\n{}", symbols_as_comments(sources), tasks);
  if (!hint.empty()) {
    starter.listing += fmt::format("{}\n", hint);
    starter.mix += fmt::format("# {}\n", hint);
  }
  return starter;
}

}  // namespace fatkernel
