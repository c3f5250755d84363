#include "harness/toolchain/assembler.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <nvJitLink.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/cubin.hpp"

namespace fatkernel {
namespace {

class Linker {
 public:
  explicit Linker(const std::vector<std::string>& options) {
    auto pointers = to_vector(options, [](const std::string& option) { return option.c_str(); });
    created_ = nvJitLinkCreate(&handle_, pointers.size(), pointers.data());
  }
  ~Linker() {
    if (handle_ != nullptr) nvJitLinkDestroy(&handle_);
  }
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;

  /// The log, a zero byte and the cubin.
  [[nodiscard]] std::string link(const std::string& ptx) const {
    check(created_);
    check(nvJitLinkAddData(handle_, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, "PTX"));
    check(nvJitLinkComplete(handle_));
    std::size_t size = 0;
    check(nvJitLinkGetLinkedCubinSize(handle_, &size));
    std::string cubin(size, '\0');
    check(nvJitLinkGetLinkedCubin(handle_, cubin.data()));
    return read_log(nvJitLinkGetInfoLogSize, nvJitLinkGetInfoLog) + '\0' + cubin;
  }

 private:
  [[nodiscard]] std::string read_log(auto get_size, auto get) const {
    std::size_t size = 0;
    if (handle_ == nullptr || get_size(handle_, &size) != NVJITLINK_SUCCESS) return "";
    std::string log(size + 1, '\0');
    get(handle_, log.data());
    return log.substr(0, log.find('\0'));
  }

  /// A call can succeed though it has logged an error, such as a symbol that is not defined.
  void check(nvJitLinkResult result) const {
    std::string errors = read_log(nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog);
    if (result == NVJITLINK_SUCCESS && errors.find("error") == std::string::npos) return;
    errors.erase(errors.find_last_not_of('\n') + 1);
    throw InputError(errors.empty() ? fmt::format("nvJitLink error {}", static_cast<int>(result))
                                    : fmt::format("{:.2000}", errors));
  }

  nvJitLinkHandle handle_ = nullptr;
  nvJitLinkResult created_;
};

/// Each entry's figures stand on the first line with registers after its `heading` and name.
/// `reserved_bytes` of shared memory are the system's.
MachineCode read_output(const std::string& output, std::string_view heading,
                        std::size_t reserved_bytes) {
  const std::size_t log_end = output.find('\0');
  MachineCode code{output.substr(log_end + 1)};
  std::istringstream lines(output.substr(0, log_end));
  std::string name;
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t at = line.find(heading); at != std::string::npos) {
      const std::size_t begin = at + heading.size();
      name = line.substr(begin, line.find('\'', begin) - begin);
    }

    const auto figure = [&](std::string_view unit) {
      const std::size_t end = line.find(unit);
      return end == std::string::npos ? 0
                                      : std::strtoul(&line[line.rfind(' ', end - 1)], nullptr, 10);
    };
    if (name.empty() || figure(" registers") == 0) continue;
    const std::size_t shared_bytes = figure(" bytes smem");
    code.entries[std::exchange(name, "")] = {static_cast<int>(figure(" registers")),
                                             shared_bytes - std::min(shared_bytes, reserved_bytes)};
  }
  return code;
}

/// As Linker::link.
std::string run_tool(std::vector<std::string> command, const char* input_name,
                     const std::string& input) {
  const HeldSignals held;
  const TemporaryFolder folder;
  write_files({{folder.path() / input_name, input}});
  command.insert(command.end(), {input_name, "-o", "code.cubin"});
  const ProcessResult result = run_process(command, folder.path(), folder);
  if (!result.succeeded) throw InputError(fmt::format("{:.2000}", result.output));
  const std::string cubin = read_file(folder.path() / "code.cubin");
  if (!is_whole_cubin(cubin)) {
    throw InputError(
        fmt::format("ptxas wrote only part of its code; make room in {}, or set TMPDIR",
                    folder.path().parent_path().string()));
  }
  return result.output + '\0' + cubin;
}

template <class Make>
std::string cached(const DiskCache& cache, const std::string& tool,
                   const std::vector<std::string>& options, const std::string& ptx, Make make) {
  const std::string key = fmt::format("{}\n{}\n{}", tool, fmt::join(options, "\n"), ptx);
  if (std::optional<std::string> known = cache.find(key)) return std::move(*known);
  std::string output = make();
  cache.store(key, output);
  return output;
}

/// PTX that does not assemble is an answer, whichever tool or file was at fault.
template <class Assemble>
MachineCode or_errors(Assemble assemble) {
  try {
    return assemble();
  } catch (const InputError& error) {
    return {.errors = error.what()};
  }
}

/// Only code for this very GPU keeps the suffix of sm_90a. A family's code, as for sm_100f, serves
/// the family's later GPUs as it is.
std::string architecture_option(const std::string& target, int compute_capability) {
  const std::string own = fmt::format("sm_{}", compute_capability);
  return fmt::format("-arch={}", target.starts_with(own) || target.ends_with('f') ? target : own);
}

}  // namespace

int newest_ptx_version() {
  unsigned major = 0;
  unsigned minor = 0;
  nvJitLinkVersion(&major, &minor);
  return static_cast<int>((10 * (major - 4)) + minor);  // CUDA 13.0 has PTX 9.0.
}

MachineCode Assembler::assemble_whole(const std::string& ptx, const std::string& target) const {
  return or_errors([&] {
    const std::filesystem::path tool =
        ptxas.empty() ? find_in_toolkit("ptxas") : std::filesystem::path(ptxas);
    std::vector<std::string> command = {tool, architecture_option(target, compute_capability),
                                        "-v"};
    command.insert(command.end(), ptxas_options.begin(), ptxas_options.end());
    return read_output(cached(cache, identity_of(tool), command, ptx,
                              [&] { return run_tool(command, "PTX.ptx", ptx); }),
                       "Compiling entry function '", 0);
  });
}

std::string Assembler::assemble_separately(const std::string& ptx,
                                           const std::string& target) const {
  const std::string object = assemble_whole(ptx, target).cubin;
  const auto link = [&] {
    const std::filesystem::path nvlink = find_in_toolkit("nvlink");
    const std::vector<std::string> command = {nvlink,
                                              architecture_option(target, compute_capability)};
    const std::string output = cached(cache, identity_of(nvlink), command, object,
                                      [&] { return run_tool(command, "object.cubin", object); });
    return MachineCode{output.substr(output.find('\0') + 1)};
  };
  return object.empty() ? "" : or_errors(link).cubin;
}

MachineCode Assembler::link(const std::string& ptx, const std::string& target,
                            int max_registers) const {
  std::vector<std::string> options = {architecture_option(target, compute_capability), "-verbose",
                                      "-no-cache"};
  for (const std::string& option : ptxas_options) {
    if (max_registers > 0 && option.starts_with("--maxrregcount=")) continue;
    options.push_back("-Xptxas=" + option);
  }
  if (max_registers > 0) options.push_back(fmt::format("-Xptxas=--maxrregcount={}", max_registers));
  const std::string tool = fmt::format("nvJitLink for PTX {}", newest_ptx_version());
  return or_errors([&] {
    return read_output(cached(cache, tool, options, ptx, [&] { return Linker(options).link(ptx); }),
                       "Function properties for '", compute_capability >= 90 ? 1024 : 0);
  });
}

}  // namespace fatkernel
