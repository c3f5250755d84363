#include "harness/toolchain/nvcc/source_files.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <iterator>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "harness/store/files.hpp"
#include "harness/store/process.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using Part = SourceError::Part;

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
  const std::size_t count = request.files.size();
  std::vector<std::exception_ptr> errors(count);
  std::atomic<ModuleId> next = 0;
  const auto take_files = [&] {
    for (ModuleId module = next++; module < count; module = next++) {
      try {
        on_file(request, module, [&] { work(module); });
      } catch (...) {
        errors[module] = std::current_exception();
        next = count;
      }
    }
  };
  {
    const HeldSignals held;
    const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
    std::vector<std::jthread> workers(std::min({count, cores, max_compilers}));
    for (std::jthread& worker : workers) worker = std::jthread(take_files);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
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
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string text = read_file(path);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  std::erase(text, '\r');
  return text;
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
  const auto is_exact = [&](const auto& meaning) { return meaning.second.path == wanted.path; };
  if (std::ranges::any_of(found, is_exact)) std::erase_if(found, std::not_fn(is_exact));
  return found;
}

}  // namespace

SourceFiles::SourceFiles(const SourceRequest& request)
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

std::vector<std::vector<CppName>> SourceFiles::templates() {
  std::vector<std::vector<CppName>> names(request_.files.size());
  on_each_file(request_, [&](ModuleId module) {
    if (is_ptx(request_.files[module])) return;
    for (const std::string& name : nvcc_->templates(folder_ / request_.files[module])) {
      names[module].push_back(parse_cpp_name(name));
    }
  });
  return names;
}

std::vector<SourceFiles::Requests> SourceFiles::requests_for(std::span<const CppName> wanted) {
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

SourceFile SourceFiles::load_one(ModuleId module, const Requests& requests) {
  const fs::path& file = request_.files[module];
  std::vector<std::string> addresses;
  for (const auto& request : requests) addresses.push_back(request.first);
  Compilation compiled = is_ptx(file) ? Compilation{.ptx = read_ptx(folder_ / file)}
                                      : nvcc_->compile(folder_ / file, addresses);
  SourceFile loaded{std::make_shared<const ptx::Module>(ptx::parse(file, std::move(compiled.ptx)))};
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    for (const std::size_t wanted : requests.at(addresses[i])) {
      loaded.instances.push_back({wanted, compiled.instances[i]});
    }
  }
  return loaded;
}

std::vector<SourceFile> SourceFiles::load(std::span<const CppName> wanted) {
  const std::vector<Requests> requests = requests_for(wanted);
  std::vector<SourceFile> files(request_.files.size());
  on_each_file(request_,
               [&](ModuleId module) { files[module] = load_one(module, requests[module]); });
  return files;
}

}  // namespace fatkernel
