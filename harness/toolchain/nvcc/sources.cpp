#include "harness/toolchain/nvcc/sources.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "harness/support/text.hpp"
#include "harness/toolchain/nvcc/nearest.hpp"
#include "harness/toolchain/nvcc/signature.hpp"
#include "harness/toolchain/nvcc/source_files.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t max_names = 13;  // So that a message stays short.

using Part = SourceError::Part;

std::vector<CppName> parse_wanted(const SourceRequest& request) {
  std::vector<CppName> names;
  for (const KernelName& wanted : request.wanted) {
    try {
      names.push_back(parse_cpp_name(wanted.name));
    } catch (const InputError& error) {
      throw SourceError(Part::wanted, names.size(), error.what());
    }
  }
  return names;
}

bool is_users(const ptx::Variable& variable) {
  return (variable.space == ptx::StateSpace::global ||
          variable.space == ptx::StateSpace::constant) &&
         !variable.is_extern && !variable.is_literal() &&
         !variable.name.starts_with(instance_prefix) && !is_library_name(demangle(variable.name));
}

/// Why the compiler made no instance for the name at this place in the request.
void refuse_instance(std::span<const SourceFile> files, std::size_t wanted,
                     const std::string& name) {
  std::vector<std::string> reasons;
  for (const SourceFile& file : files) {
    for (const WantedInstance& made : file.instances) {
      if (made.wanted != wanted) continue;
      reasons.push_back(fmt::format("in {}: {}", file.module->name, made.instance.refusal));
    }
  }
  if (reasons.empty()) return;
  throw SourceError(Part::wanted, wanted,
                    fmt::format("cannot instantiate {} {}", name, fmt::join(reasons, "; or ")));
}

}  // namespace

Sources::Sources(const SourceRequest& request) {
  const std::vector<CppName> wanted = parse_wanted(request);
  SourceFiles source_files(request);
  ptxas_options_ = source_files.ptxas_options();
  const std::vector<SourceFile> files = source_files.load(wanted);
  for (const SourceFile& file : files) {
    add(file.module);
    for (const WantedInstance& made : file.instances) {
      kernel_index_.add_alias(request.wanted[made.wanted].name, modules_.size() - 1,
                              made.instance.entry);
    }
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const KernelName& name = request.wanted[i];
    if (!kernel_index_.find(name.name, name.source).empty()) continue;
    refuse_instance(files, i, name.name);
    if (templates_.empty()) templates_ = source_files.templates();
  }
}

void Sources::add(const std::shared_ptr<const ptx::Module>& module) {
  const ModuleId id = modules_.size();
  modules_.push_back(module);
  for (const ptx::Function& function : module->functions) {
    if (!function.is_entry || !function.is_defined) continue;
    kernels_.push_back({.place = {id, function.name}, .parameters = parameters_of(function)});
    kernel_index_.add(id, function.name);
  }
  for (const ptx::Variable& variable : module->variables) {
    if (!is_users(variable)) continue;
    variables_.push_back({id, &variable, demangle(variable.name).text()});
    variable_index_.add(id, variable.name);
  }
}

std::string Sources::name_of(const SourceKernel& kernel) const {
  return kernel_index_.shortest_name(&kernel - kernels_.data());
}

const SourceKernel& Sources::kernel(const KernelName& name) const {
  const std::vector<std::size_t> found = kernel_index_.find(name.name, name.source);
  if (found.empty()) throw InputError(explain_missing(name));
  if (found.size() == 1) return kernels_[found[0]];
  const bool in_one_file =
      kernels_[found.front()].place.module == kernels_[found.back()].place.module;
  throw InputError(fmt::format(
      "the kernel name \"{}\" is ambiguous: it fits {}; {}", name.name, describe(found),
      in_one_file ? "write one of those in full" : "a task's \"source:\" key picks the file"));
}

std::string Sources::describe(const std::vector<std::size_t>& kernels) const {
  std::vector<std::string> names;
  names.reserve(kernels.size());
  for (const std::size_t i : kernels) {
    names.push_back(fmt::format("{} in {}", kernel_index_.name(i).text(),
                                modules_[kernels_[i].place.module]->name));
  }
  return some_of(names, max_names);
}

std::string Sources::explain_missing(const KernelName& name) const {
  const CppName wanted = parse_cpp_name(name.name);
  const std::string missing =
      fmt::format("there is no kernel \"{}\" in {}", name.name,
                  name.source ? modules_.at(*name.source)->name : "the sources");
  std::vector<std::string> known = kernel_index_.spellings(name.source);
  for (ModuleId module = 0; module < templates_.size(); ++module) {
    if (name.source.value_or(module) != module) continue;
    for (const CppName& declared : templates_[module]) {
      if (path_matches(wanted, declared) && wanted.template_arguments.empty()) {
        return fmt::format(R"("{}" is a template; name an instance, such as "{}")", name.name,
                           declared.text());
      }
      if (path_matches(wanted, declared)) {
        return fmt::format(
            "cannot instantiate {}: its arguments may hold only types and constant "
            "expressions",
            name.name);
      }
      known.push_back(declared.path.back() + wanted.template_arguments);
      known.push_back(CppName{declared.path, wanted.template_arguments}.text());
    }
  }
  if (const auto others = kernel_index_.find(name.name, std::nullopt); !others.empty()) {
    return fmt::format("{}, but there is {}", missing, describe(others));
  }
  if (const auto others = kernel_index_.find(wanted.path.back(), name.source); !others.empty()) {
    return fmt::format("{}, but there is {}", missing, describe(others));
  }
  return missing + did_you_mean(name.name, known);
}

std::vector<SourceVariable> Sources::variables_named(const std::string& name) const {
  const std::vector<std::size_t> numbers = variable_index_.find(name, std::nullopt);
  if (numbers.empty()) {
    throw InputError(fmt::format("the sources have no __constant__ or __device__ variable \"{}\"{}",
                                 name,
                                 did_you_mean(name, variable_index_.spellings(std::nullopt))));
  }
  std::vector<SourceVariable> found;
  for (const std::size_t number : numbers) {
    const SourceVariable& next = variables_[number];
    if (!found.empty() && found.back().module == next.module) {
      throw InputError(fmt::format("the variable name \"{}\" is ambiguous: it fits {} and {} in {}",
                                   name, found.back().name, next.name,
                                   modules_[next.module]->name));
    }
    found.push_back(next);
  }
  return found;
}

}  // namespace fatkernel
