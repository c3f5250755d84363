#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string_view>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "harness/find/elf_file.hpp"
#include "harness/find/ptx_finder.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

/// A library with more is some framework's, and would take many seconds to unpack.
constexpr std::uint64_t max_device_code_bytes = 64 << 20;

bool is_nvidias(const fs::path& library) {
  constexpr std::string_view names[] = {"cublas",
                                        "cublasLt",
                                        "cublasmp",
                                        "cuda",
                                        "cudadebugger",
                                        "cudart",
                                        "cudnn",
                                        "cudnn_adv",
                                        "cudnn_cnn",
                                        "cudnn_engines_precompiled",
                                        "cudnn_engines_runtime_compiled",
                                        "cudnn_graph",
                                        "cudnn_heuristic",
                                        "cudnn_ops",
                                        "cudss",
                                        "cufft",
                                        "cufftMp",
                                        "cufftw",
                                        "cufile",
                                        "cufile_rdma",
                                        "cupti",
                                        "curand",
                                        "cusolver",
                                        "cusolverMg",
                                        "cusolverMp",
                                        "cusparse",
                                        "cusparseLt",
                                        "cutensor",
                                        "cutensorMg",
                                        "nccl",
                                        "nppc",
                                        "nppial",
                                        "nppicc",
                                        "nppidei",
                                        "nppif",
                                        "nppig",
                                        "nppim",
                                        "nppist",
                                        "nppisu",
                                        "nppitc",
                                        "npps",
                                        "nvJitLink",
                                        "nvblas",
                                        "nvcomp",
                                        "nvcuvid",
                                        "nvfatbin",
                                        "nvinfer",
                                        "nvinfer_plugin",
                                        "nvjpeg",
                                        "nvoptix",
                                        "nvrtc",
                                        "nvrtc-builtins",
                                        "nvshmem_host",
                                        "nvvm"};
  const std::string file = library.filename();
  if (!file.starts_with("lib")) return false;
  const std::string name = file.substr(3, file.find('.') - 3);
  return name.starts_with("nvidia-") || std::ranges::count(names, name) > 0;  // Or the driver's.
}

bool is_too_large(const fs::path& library) {
  try {
    const auto code = ElfFile(library).device_code();
    return code && code->sh_size > max_device_code_bytes;
  } catch (const InputError&) {
    return false;  // The search must learn that there is a library which it cannot read.
  }
}

/// The path of a file that is replaced or removed ends in " (deleted)", and so names no file.
std::vector<fs::path> executable_mappings() {
  std::vector<fs::path> files;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t slash = line.find('/');
    if (slash == std::string::npos || line.substr(line.find(' ') + 3, 2) != "xp") continue;
    const std::string file = line.substr(slash);
    if (file.starts_with("/memfd:") || file.starts_with("/dev/zero")) continue;
    if (std::ranges::count(files, fs::path(file)) == 0) files.emplace_back(file);
  }
  return files;
}

}  // namespace

std::vector<fs::path> own_binaries() {
  std::error_code ignored;
  const fs::path program = fs::read_symlink("/proc/self/exe", ignored);
  std::vector<fs::path> binaries = executable_mappings();
  std::erase_if(binaries, [&](const fs::path& file) {
    return file == program || is_nvidias(file) || is_too_large(file);
  });
  // This link leads to the program as it was loaded, and means the same to cuobjdump.
  const fs::path loaded = fmt::format("/proc/{}/exe", getpid());
  const bool is_replaced = program.empty() || program.string().ends_with(" (deleted)");
  binaries.insert(binaries.begin(), is_replaced ? loaded : program);
  return binaries;
}

}  // namespace fatkernel
