#include "harness/toolchain/nvcc/sources.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <set>
#include <span>

#include <fmt/format.h>

#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/support/in_parallel.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/nvcc/nvcc_flags.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using Part = SourceError::Part;

struct WantedInstance {
  std::size_t wanted = 0;  ///< Its place in the request.
  Instance instance{};
};

struct SourceFile {
  std::shared_ptr<const ptx::Module> module{};
  std::vector<WantedInstance> instances{};
};

bool is_ptx(const fs::path& file) { return file.extension() == ".ptx"; }

/// Runs `work`, and blames the file for an error.
void on_file(const SourceRequest& request, ModuleId module, const std::function<void()>& work) {
  try {
    work();
  } catch (const CompileError& error) {
    throw SourceError(
        Part::file, module,
        fmt::format("cannot compile {}:\n{}", request.files[module].string(), error.what()));
  } catch (const InputError& error) {
    throw SourceError(Part::file, module, error.what());
  }
}

/// No file is started after one has failed, and the error is that of the first in the list.
void on_each_file(const SourceRequest& request, const std::function<void(ModuleId)>& work) {
  constexpr std::size_t max_compilers = 16;
  const auto work_on = [&](ModuleId module) { on_file(request, module, [&] { work(module); }); };
  const HeldSignals held;
  in_parallel(request.files.size(), work_on, max_compilers);
}

void check_file(const fs::path& name, const fs::path& path, std::set<fs::path>& seen) {
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("cannot use {} as a source: {}", name.string(), cause));
  };
  if (std::ranges::any_of(path.native(), [](unsigned char c) { return c < ' '; })) {
    refuse("its path holds a control character");
  }
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) refuse(error.message());
  if (!fs::is_regular_file(real, error)) refuse("it is not a plain file");
  if (!is_ptx(name) && name.extension() != ".cu" && name.extension() != ".cuh") {
    refuse("its name must end in .cu, .cuh or .ptx");
  }
  if (!seen.insert(real).second) refuse("it is listed twice");
}

std::string read_ptx(const fs::path& path) {
  std::string text = read_file(path);
  std::erase(text, '\r');
  return text;
}

/// Keeps only those that pass, if any do.
void prefer(auto& candidates, const auto& passes) {
  if (std::ranges::any_of(candidates, passes)) std::erase_if(candidates, std::not_fn(passes));
}

/// The templates that a name may mean, with its arguments: those of exactly its path, if any.
std::vector<std::pair<ModuleId, CppName>> meanings(
    const CppName& wanted, std::optional<ModuleId> source,
    std::span<const std::vector<CppName>> templates) {
  std::vector<std::pair<ModuleId, CppName>> found;
  for (ModuleId module = 0; module < templates.size(); ++module) {
    for (const CppName& known : templates[module]) {
      if (source.value_or(module) != module || !path_matches(wanted, known)) continue;
      found.emplace_back(module, wanted).second.path = known.path;
    }
  }
  prefer(found, [&](const auto& meaning) { return meaning.second.path == wanted.path; });
  return found;
}

/// The files of a request as modules, each with those of the wanted instances that it can make. Its
/// functions work on several files at a time, and throw SourceError.
class SourceFiles {
 public:
  /// Checks the flags and the list of files. The request must outlive this.
  explicit SourceFiles(const SourceRequest& request)
      : request_(request), folder_(fs::weakly_canonical(fs::absolute(request.folder / "."))) {
    const NvccFlags flags = sort_flags(request.nvcc_flags, folder_, request.compute_capability);
    ptxas_options_ = flags.ptxas;
    const bool has_flags_for_nvcc = flags.nvcc.size() > 1;  // One is the architecture.
    std::set<fs::path> seen;
    for (ModuleId module = 0; module < request.files.size(); ++module) {
      on_file(request, module, [&] {
        const fs::path& file = request.files[module];
        check_file(file, folder_ / file, seen);
        if (nvcc_ || (is_ptx(file) && !has_flags_for_nvcc)) return;
        nvcc_.emplace(flags, folder_, request.cache, request.memo);
        std::ranges::move(nvcc_->ptxas_options(), std::back_inserter(ptxas_options_));
      });
    }
  }

  [[nodiscard]] const std::vector<std::string>& ptxas_options() const { return ptxas_options_; }

  /// An instance of each of each file's __global__ templates. A .ptx file has none.
  std::vector<std::vector<CppName>> templates() {
    std::vector<std::vector<CppName>> names(request_.files.size());
    on_each_file(request_, [&](ModuleId module) {
      if (is_ptx(request_.files[module])) return;
      names[module] = to_vector(nvcc_->templates(folder_ / request_.files[module]), parse_cpp_name);
    });
    return names;
  }

  /// `wanted` are the request's names.
  std::vector<SourceFile> load(std::span<const CppName> wanted) {
    const std::vector<Requests> requests = requests_for(wanted);
    std::vector<SourceFile> files(request_.files.size());
    on_each_file(request_,
                 [&](ModuleId module) { files[module] = load_one(module, requests[module]); });
    return files;
  }

 private:
  /// Expressions for instances, and the places in the request of the names that ask for each.
  using Requests = std::map<std::string, std::vector<std::size_t>>;
  std::vector<Requests> requests_for(std::span<const CppName> wanted) {
    std::vector<Requests> requests(request_.files.size());
    const auto is_instance = [](const CppName& name) { return !name.template_arguments.empty(); };
    if (std::ranges::none_of(wanted, is_instance)) return requests;
    const std::vector<std::vector<CppName>> declared = templates();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!is_instance(wanted[i])) continue;
      for (const auto& [module, name] : meanings(wanted[i], request_.wanted[i].source, declared)) {
        if (const auto address = address_expression(name)) requests[module][*address].push_back(i);
      }
    }
    return requests;
  }

  SourceFile load_one(ModuleId module, const Requests& requests) {
    const fs::path& file = request_.files[module];
    const auto addresses = to_vector(std::views::keys(requests));
    Compilation compiled = is_ptx(file) ? Compilation{.ptx = read_ptx(folder_ / file)}
                                        : nvcc_->compile(folder_ / file, addresses);
    SourceFile loaded{
        std::make_shared<const ptx::Module>(ptx::parse(file, std::move(compiled.ptx)))};
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      for (const std::size_t wanted : requests.at(addresses[i])) {
        loaded.instances.push_back({wanted, compiled.instances[i]});
      }
    }
    return loaded;
  }

  const SourceRequest& request_;
  fs::path folder_;
  std::optional<Nvcc> nvcc_;  ///< Only if a file or a flag needs it.
  std::vector<std::string> ptxas_options_;
};

/// From the shortest to the longest, first without parameters.
std::vector<std::string> spellings_of(const CppName& name) {
  std::vector<std::string> spellings;
  for (const auto& parameters : {decltype(name.parameters){}, name.parameters}) {
    for (auto first = name.path.end(); first != name.path.begin();) {
      --first;
      spellings.push_back(
          CppName{{first, name.path.end()}, name.template_arguments, parameters}.text());
    }
  }
  return spellings;
}

std::string index_key(const CppName& name) { return name.path.back() + canonical_arguments(name); }

std::vector<std::size_t> numbers_under(const std::map<std::string, std::vector<std::size_t>>& index,
                                       const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? std::vector<std::size_t>() : found->second;
}

constexpr std::size_t max_names = 13;  // So that a message stays short.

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

std::vector<std::vector<CppName>> templates_in(const SourceRequest& request) {
  return SourceFiles(request).templates();
}

void NameIndex::add(std::size_t module, const std::string& symbol) {
  const CppName& name = entries_.emplace_back(module, symbol, demangle(symbol)).name;
  by_name_[name.path.back()].push_back(entries_.size() - 1);
  if (!name.template_arguments.empty()) by_name_[index_key(name)].push_back(entries_.size() - 1);
}

void NameIndex::add_alias(const std::string& text, std::size_t module, const std::string& symbol) {
  for (const std::size_t number : numbers_under(by_name_, index_key(demangle(symbol)))) {
    const Entry& entry = entries_[number];
    if (entry.module == module && entry.symbol == symbol) by_alias_[text].push_back(number);
  }
}

std::vector<std::size_t> NameIndex::find(const std::string& text,
                                         std::optional<std::size_t> module) const {
  const CppName wanted = parse_cpp_name(text);
  std::vector<std::size_t> found = numbers_under(by_name_, index_key(wanted));
  std::erase_if(found, [&](std::size_t i) {
    return !path_matches(wanted, name(i)) || !types_match(wanted, name(i));
  });
  for (const std::size_t number : numbers_under(by_alias_, text)) {
    const auto place = std::ranges::lower_bound(found, number);
    if (place == found.end() || *place != number) found.insert(place, number);
  }
  std::erase_if(found, [&](std::size_t i) { return module && module != entries_[i].module; });
  prefer(found, [&](std::size_t i) { return name(i).template_arguments.empty(); });
  prefer(found, [&](std::size_t i) { return name(i).path == wanted.path; });
  // A mangled name means just that symbol. So does that of an extern "C" kernel among overloads in
  // its own file, since it has no other.
  const bool in_one_module = std::ranges::all_of(
      found, [&](std::size_t i) { return entries_[i].module == entries_[found[0]].module; });
  if (in_one_module || text != wanted.path.back()) {
    prefer(found, [&](std::size_t i) { return entries_[i].symbol == text; });
  }
  return found;
}

std::string NameIndex::shortest_name(std::size_t number) const {
  const Entry& entry = entries_[number];
  // A name that is not valid C++, such as one with a lambda in it, is better left mangled.
  if (!address_expression(entry.name)) return entry.symbol;
  for (const std::string& text : spellings_of(entry.name)) {
    try {
      if (find(text, entry.module) == std::vector{number}) return text;
    } catch (const InputError&) {
      break;  // It is too long, or hand-written PTX has a name that C++ could not have.
    }
  }
  return entry.symbol;
}

std::vector<std::string> NameIndex::spellings(std::optional<std::size_t> module) const {
  std::vector<std::string> all;
  for (const Entry& entry : entries_) {
    if (module.value_or(entry.module) != entry.module) continue;
    std::ranges::move(spellings_of(entry.name), std::back_inserter(all));
    all.push_back(entry.symbol);
  }
  return all;
}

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
  const auto with_file = [&](std::size_t i) {
    return fmt::format("{} in {}", kernel_index_.name(i).text(),
                       modules_[kernels_[i].place.module]->name);
  };
  return some_of(to_vector(kernels, with_file), max_names);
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
