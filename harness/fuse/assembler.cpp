#include "harness/fuse/assembler.hpp"

#include <algorithm>
#include <sstream>
#include <string_view>

#include <fmt/format.h>
#include <nvJitLink.h>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

class Linker {
 public:
  explicit Linker(const std::vector<std::string>& options) {
    std::vector<const char*> pointers;
    pointers.reserve(options.size());
    for (const std::string& option : options) pointers.push_back(option.c_str());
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

/// The linker's figures, unlike those of ptxas, cover the functions that an entry calls.
std::map<std::string, KernelResources> read_resources(const std::string& log, int architecture) {
  constexpr std::string_view heading = "Function properties for '";
  const std::size_t reserved_bytes = architecture >= 90 ? 1024 : 0;  // It counts the system's.
  std::map<std::string, KernelResources> entries;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("info") || line.find(heading) == std::string::npos) continue;
    const std::size_t begin = line.find(heading) + heading.size();
    const std::string name = line.substr(begin, line.rfind('\'') - begin);
    std::getline(lines, line);
    const auto figure = [&](std::string_view unit) {
      const std::size_t end = line.find(unit);
      if (end == std::string::npos) throw InputError("nvJitLink's report is unreadable: " + line);
      return std::stoul(line.substr(line.rfind(' ', end - 1)));
    };
    const std::size_t shared_bytes = figure(" bytes smem");
    entries[name] = {static_cast<int>(figure(" registers")),
                     shared_bytes - std::min(shared_bytes, reserved_bytes)};
  }
  return entries;
}

}  // namespace

int newest_ptx_version() {
  unsigned major = 0;
  unsigned minor = 0;
  nvJitLinkVersion(&major, &minor);
  return static_cast<int>((10 * (major - 4)) + minor);  // CUDA 13.0 has PTX 9.0.
}

MachineCode Assembler::assemble(const std::string& ptx, const std::string& target) const {
  // Only code for this very GPU keeps the suffix of sm_90a.
  const std::string own = fmt::format("sm_{}", compute_capability);
  std::vector<std::string> options = {
      fmt::format("-arch={}", target.starts_with(own) ? target : own), "-verbose", "-no-cache"};
  for (const std::string& option : ptxas_options) options.push_back("-Xptxas=" + option);
  const std::string key =
      fmt::format("cubin {} {}\n{}", newest_ptx_version(), fmt::join(options, "\n"), ptx);
  std::optional<std::string> output = cache.find(key);
  if (!output) {
    output = Linker(options).link(ptx);
    cache.store(key, *output);
  }
  const std::size_t log_end = output->find('\0');
  return {output->substr(log_end + 1),
          read_resources(output->substr(0, log_end), compute_capability)};
}

}  // namespace fatkernel
