// nvcc starts its tools through a shell, and quotes so little that `$(...)` in a file's name or a
// macro would run. So it is never shown either. It compiles a file of ours in a temporary folder,
// and the host compiler, which does the preprocessing, reads the user's macros, folders and source
// (as a forced include) from a file of options.
#include "harness/load/nvcc.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "harness/load/kernel_templates.hpp"
#include "harness/store/files.hpp"
#include "harness/store/process.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;
using Texts = BuildCache::Texts;

constexpr const char* influential_variables[] = {
    "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",
    "NV_NVVM_VERSION",    "CUDAFE_FLAGS",      "NVVM_FLAGS",
    "INCLUDES",           "SYSTEM_INCLUDES",   "CPATH",
    "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX",   "COMPILER_PATH",
    "SOURCE_DATE_EPOCH"};

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// In the form that gcc and clang read after "@".
std::string options_file(const Texts& options) {
  std::string text;
  for (const std::string& option : options) {
    for (const char c : option) {
      if (std::isalnum(static_cast<unsigned char>(c)) == 0) text += '\\';
      text += c;
    }
    text += '\n';
  }
  return text;
}

/// Each name under which a file in one of the folders may have been included, in all of them.
std::set<fs::path> rivals_of(const std::set<fs::path>& files,
                             const std::vector<fs::path>& folders) {
  std::set<fs::path> rivals;
  for (const fs::path& home : folders) {
    const std::string prefix = (home / "").string();
    for (const fs::path& file : files) {
      if (!file.native().starts_with(prefix)) continue;
      for (const fs::path& other : folders)
        rivals.insert(other / file.native().substr(prefix.size()));
    }
  }
  return rivals;
}

/// The compiler's first messages, without its count of errors in a file that the user never saw.
std::string trimmed(const std::string& messages) {
  constexpr std::size_t max_lines = 30;
  constexpr std::size_t max_line_bytes = 500;
  Texts kept;
  std::istringstream lines(messages);
  for (std::string line; kept.size() <= max_lines && std::getline(lines, line);) {
    std::erase(line, '\r');
    if (line.empty() || line.find(" detected in the compilation of ") != std::string::npos)
      continue;
    if (line.size() > max_line_bytes) line.replace(max_line_bytes, std::string::npos, "...");
    kept.push_back(kept.size() < max_lines ? line : "...");
  }
  return fmt::format("{}", fmt::join(kept, "\n"));
}

std::string variable_for(std::size_t instance) {
  return fmt::format("{}{}_", instance_prefix, instance);
}

/// Taking an instance's address makes the compiler emit it, and shows its mangled name. Each line
/// claims to be a file of its own, so that messages say which is at fault.
std::string requests_for(const Texts& addresses, const std::vector<Instance>& instances) {
  std::string code;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    if (!instances[i].refusal.empty()) continue;
    code += fmt::format("#line 1 \"{0}\"\n__device__ void* {0} = (void*)({1});\n", variable_for(i),
                        addresses[i]);
  }
  return code;
}

/// Notes the instances whose names the compiler could not resolve, and says if there were any.
bool note_refusals(const std::string& messages, std::vector<Instance>& instances) {
  bool found = false;
  for (std::size_t i = 0; i < instances.size(); ++i) {
    const std::string place = fmt::format("{}(1): error", variable_for(i));
    const std::size_t at = messages.find(place);
    if (at == std::string::npos || !instances[i].refusal.empty()) continue;
    const std::size_t begin = messages.find(": ", at + place.size()) + 2;
    instances[i].refusal = messages.substr(begin, messages.find('\n', begin) - begin);
    found |= !instances[i].refusal.empty();
  }
  return found;
}

/// Reads each instance's entry from its variable, which then goes unless debugging data names it.
void take_entries(Compilation& result) {
  std::string& ptx = result.ptx;
  for (std::size_t i = 0; i < result.instances.size(); ++i) {
    Instance& instance = result.instances[i];
    if (!instance.refusal.empty()) continue;
    const std::string variable = variable_for(i);
    const std::size_t at = ptx.find(fmt::format(" {} = ", variable));
    if (at == std::string::npos) {
      instance.refusal = "the compiler made no kernel of it";
      continue;
    }
    const std::size_t value = ptx.find('=', at) + 2;
    const std::size_t end = ptx.find(';', value);
    instance.entry = ptx.substr(value, end - value);
    if (ptx.find(variable) > at && ptx.rfind(variable) < value) {
      const std::size_t line = ptx.rfind('\n', at);
      ptx.erase(line, end + 1 - line);
    }
  }
}

}  // namespace

struct Nvcc::Run {
  ProcessResult process{};
  std::string product{};
  BuildInputs inputs{};
};

Nvcc::Nvcc(NvccFlags flags, fs::path folder, DiskCache cache)
    : flags_(std::move(flags)),
      folder_(std::move(folder)),
      program_(find_in_toolkit("nvcc")),
      cache_(std::move(cache)) {}

Texts Nvcc::key(const std::string& phase, const fs::path& file, const Texts& addresses) const {
  Texts parts{"nvcc 1",
              phase,
              file,
              folder_,
              identity_of(program_),
              identity_of(find_program("gcc").value_or(""))};
  for (const char* name : influential_variables) parts.push_back(environment(name));
  for (const Texts* list : {&flags_.nvcc, &flags_.preprocessor, &addresses}) {
    parts.insert(parts.end(), list->begin(), list->end());
    parts.emplace_back();
  }
  return parts;
}

/// `ending` is code to follow the file's own.
Nvcc::Run Nvcc::run(const std::string& phase, const fs::path& file,
                    const std::string& ending) const {
  const TemporaryFolder scratch;
  const fs::path wrapper = scratch.path() / "source.cu";
  const fs::path options = scratch.path() / "options";
  const fs::path rule = scratch.path() / "rule";
  const fs::path product = scratch.path() / "product";

  Texts preprocessor{"-include", "cuda_runtime.h"};  // nvcc's own would come after the source.
  preprocessor.insert(preprocessor.end(), flags_.preprocessor.begin(), flags_.preprocessor.end());
  preprocessor.insert(preprocessor.end(), {"-include", file, "-MD", "-MT", "all", "-MF", rule});
  write_files({{wrapper, ending}, {options, options_file(preprocessor)}});
  Texts command{program_,
                phase,
                "-w",
                wrapper,
                "-o",
                product,
                fmt::format("-Xcompiler=@{}", options.string())};
  command.insert(command.end(), flags_.nvcc.begin(), flags_.nvcc.end());

  Run result{.inputs = {.start = std::chrono::system_clock::now()}};
  result.process = run_process(std::move(command), folder_, scratch);
  if (!result.process.succeeded) return result;
  result.product = read_file(product);
  result.inputs.read = {file};
  for (const std::string& path : read_make_rule(read_file(rule))) {
    if (path != wrapper) result.inputs.read.insert(folder_ / path);
  }
  std::vector<fs::path> searched = flags_.include_folders;
  searched.push_back(file.parent_path());
  result.inputs.passed_over = rivals_of(result.inputs.read, searched);
  return result;
}

Texts Nvcc::templates(const fs::path& file) {
  const Texts cache_key = key("-E", file, {});
  if (auto kept = cache_.find(cache_key)) return *std::move(kept);
  const Run result = run("-E", file, "");
  if (!result.process.succeeded) throw CompileError(trimmed(result.process.output));
  Texts names = find_kernel_templates(result.product);
  cache_.store(cache_key, names, result.inputs);
  return names;
}

Compilation Nvcc::compile(const fs::path& file, const Texts& addresses) {
  Compilation compilation{.instances = std::vector<Instance>(addresses.size())};
  const Texts cache_key = key("-ptx", file, addresses);
  std::optional<Texts> kept = cache_.find(cache_key);  // Each instance's refusal, then the PTX.
  if (!kept) {
    const auto start = std::chrono::system_clock::now();
    Run result;
    do {
      result = run("-ptx", file, requests_for(addresses, compilation.instances));
    } while (!result.process.succeeded &&
             note_refusals(result.process.output, compilation.instances));
    if (!result.process.succeeded) throw CompileError(trimmed(result.process.output));
    kept.emplace();
    for (const Instance& instance : compilation.instances) kept->push_back(instance.refusal);
    kept->push_back(std::move(result.product));
    result.inputs.start = start;
    cache_.store(cache_key, *kept, result.inputs);
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) compilation.instances[i].refusal = kept->at(i);
  compilation.ptx = std::move(kept->back());
  take_entries(compilation);
  return compilation;
}

}  // namespace fatkernel
