// nvcc starts its tools through a shell, and quotes so little that `$(...)` in a file's name or a
// macro would run. So it is never shown either. It compiles an empty file, and the host compiler,
// which does the preprocessing, reads the user's macros, folders and source (as a forced include)
// from a file of options.
#include "harness/toolchain/nvcc/nvcc.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {
namespace {

std::string pack(const BuildTexts& texts) {
  std::string packed;
  for (const std::string& text : texts) packed += fmt::format("{}:{}", text.size(), text);
  return packed;
}

BuildTexts unpack(std::string_view packed) {
  BuildTexts texts;
  while (!packed.empty()) {
    std::size_t size = 0;
    const char* colon = std::from_chars(packed.data(), packed.data() + packed.size(), size).ptr;
    packed.remove_prefix(std::min<std::size_t>(colon + 1 - packed.data(), packed.size()));
    packed.remove_prefix(texts.emplace_back(packed.substr(0, size)).size());
  }
  return texts;
}

namespace fs = std::filesystem;
using Texts = BuildTexts;

/// Those that only the preprocessor reads show in its output.
constexpr const char* influential_variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                                 "NVCC_CCBIN",         "NV_NVVM_VERSION",
                                                 "CUDAFE_FLAGS",       "NVVM_FLAGS"};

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

std::optional<BuildTexts> find_build(const DiskCache& cache, const BuildTexts& key) {
  const std::optional<std::string> packed = cache.find(pack(key));
  return packed ? std::optional(unpack(*packed)) : std::nullopt;
}

void store_build(const DiskCache& cache, const BuildTexts& key, const BuildTexts& value) {
  cache.store(pack(key), pack(value));
}

BuildTexts BuildMemo::get(const BuildTexts& key, const std::function<BuildTexts()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  lock.unlock();
  BuildTexts value = make();
  lock.lock();
  return values_.emplace(key, std::move(value)).first->second;
}

struct Nvcc::Run {
  ProcessResult process{};
  std::string product{};
};

Nvcc::Nvcc(NvccFlags flags, fs::path folder, DiskCache cache, std::shared_ptr<BuildMemo> memo)
    : flags_(std::move(flags)),
      folder_(std::move(folder)),
      program_(find_in_toolkit("nvcc")),
      cache_(std::move(cache)),
      memo_(memo ? std::move(memo) : std::make_shared<BuildMemo>()) {}

/// nvcc names what is static or anonymous after its input's path and a random number. With both
/// fixed, one source always gives the same PTX.
Texts Nvcc::command(const std::string& phase) const {
  Texts words{program_, phase, "-w", "-frandom-seed=1", "-x", "cu", "/dev/null"};
  words.insert(words.end(), flags_.nvcc.begin(), flags_.nvcc.end());
  return words;
}

/// `ending` is code to follow the file's own.
Nvcc::Run Nvcc::run(const std::string& phase, const fs::path& file,
                    const std::string& ending) const {
  const TemporaryFolder scratch;
  const fs::path ending_file = scratch.path() / "ending.cuh";
  const fs::path options = scratch.path() / "options";
  const fs::path product = scratch.path() / "product";

  Texts preprocessor{"-include", "cuda_runtime.h"};  // nvcc's own would come after the source.
  preprocessor.insert(preprocessor.end(), flags_.preprocessor.begin(), flags_.preprocessor.end());
  preprocessor.insert(preprocessor.end(), {"-include", file, "-include", ending_file});
  write_files({{ending_file, ending}, {options, options_file(preprocessor)}});
  Texts words = command(phase);
  words.insert(words.end(), {"-o", product, fmt::format("-Xcompiler=@{}", options.string())});

  Run result{run_process(words, folder_, scratch)};
  if (result.process.succeeded)
    result.product = without_all(read_file(product), scratch.path().native());
  return result;
}

Texts Nvcc::request_key(const std::string& phase, const fs::path& file,
                        const Texts& addresses) const {
  Texts parts{"nvcc 2", phase, file, folder_, program_};
  for (const char* name : influential_variables) parts.push_back(environment(name));
  for (const Texts* list : {&flags_.nvcc, &flags_.preprocessor, &addresses}) {
    parts.insert(parts.end(), list->begin(), list->end());
    parts.emplace_back();
  }
  return parts;
}

std::string Nvcc::preprocess(const fs::path& file, const std::string& ending) const {
  Run result = run("-E", file, ending);
  if (!result.process.succeeded) throw CompileError(trimmed(result.process.output));
  return std::move(result.product);
}

Texts Nvcc::ptxas_options() const {
  return memo_->get(request_key("--dryrun", {}, {}), [&] {
    const HeldSignals held;
    const TemporaryFolder scratch;
    Texts words = command("-cubin");
    words.emplace_back("--dryrun");
    const ProcessResult result = run_process(words, folder_, scratch);
    if (!result.succeeded) throw CompileError(trimmed(result.output));
    return ptxas_options_in(result.output);
  });
}

Texts Nvcc::templates(const fs::path& file) const {
  return memo_->get(request_key("-E", file, {}),
                    [&] { return find_kernel_templates(preprocess(file, "")); });
}

/// Each instance's refusal, and then the PTX.
Texts Nvcc::build(const fs::path& file, const Texts& addresses) const {
  std::vector<Instance> instances(addresses.size());
  Run result;
  do {
    result = run("-ptx", file, requests_for(addresses, instances));
  } while (!result.process.succeeded && note_refusals(result.process.output, instances));
  if (!result.process.succeeded) throw CompileError(trimmed(result.process.output));
  Texts built = to_vector(instances, &Instance::refusal);
  built.push_back(std::move(result.product));
  return built;
}

/// Only the preprocessor knows which headers a source finds today, so its output is the key.
Texts Nvcc::find_or_build(const fs::path& file, const Texts& addresses) const {
  if (cache_.folder.empty()) return build(file, addresses);
  const std::string ending = requests_for(addresses, std::vector<Instance>(addresses.size()));
  const std::string source = preprocess(file, ending);
  Texts key = request_key("-ptx", file, addresses);
  // std::hash is several times faster than stable_hash, and if another build of this program hashes
  // differently, that is only a miss.
  key.insert(key.end(), {identity_of(program_), identity_of(find_program("gcc").value_or("")),
                         fmt::format("{} {:x}", source.size(), std::hash<std::string>{}(source))});
  if (std::optional<Texts> kept = find_build(cache_, key)) return *std::move(kept);
  Texts built = build(file, addresses);
  // If a file was saved meanwhile, nobody knows which version was compiled.
  if (run("-E", file, ending).product == source) store_build(cache_, key, built);
  return built;
}

Compilation Nvcc::compile(const fs::path& file, const Texts& addresses) const {
  Texts built = memo_->get(request_key("-ptx", file, addresses),
                           [&] { return find_or_build(file, addresses); });
  Compilation compilation{std::move(built.back()), std::vector<Instance>(addresses.size())};
  for (std::size_t i = 0; i < addresses.size(); ++i) compilation.instances[i].refusal = built.at(i);
  take_entries(compilation);
  return compilation;
}

}  // namespace fatkernel
