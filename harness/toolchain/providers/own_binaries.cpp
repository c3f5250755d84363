#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string_view>
#include <system_error>

#include "harness/model/errors.hpp"
#include "harness/store/elf_file.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

/// A library with more and no embedded PTX is some framework's, and would take long to search.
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
    const ElfFile file(library);
    const auto code = file.section(".nv_fatbin");
    return code && code->sh_size > max_device_code_bytes && !file.section(".note.fatkernel");
  } catch (const InputError&) {
    return false;  // The search must learn that there is a library which it cannot read.
  }
}

struct Mapping {
  std::uintptr_t begin, end;
  fs::path file;
};

/// The path of a file that is replaced or removed ends in " (deleted)", and so names no file. For
/// the program itself, a link leads to it as it was loaded.
std::vector<Mapping> executable_mappings() {
  std::error_code ignored;
  const fs::path program = fs::read_symlink("/proc/self/exe", ignored);
  std::vector<Mapping> mappings;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t slash = line.find('/');
    if (slash == std::string::npos || line.substr(line.find(' ') + 3, 2) != "xp") continue;
    std::string file = line.substr(slash);
    if (file.starts_with("/memfd:") || file.starts_with("/dev/zero")) continue;
    if (file == program && file.ends_with(" (deleted)")) file = "/proc/self/exe";
    mappings.push_back({std::stoull(line, nullptr, 16),
                        std::stoull(line.substr(line.find('-') + 1), nullptr, 16), file});
  }
  return mappings;
}

}  // namespace

std::vector<fs::path> own_binaries() {
  std::vector<fs::path> binaries;
  for (const Mapping& mapping : executable_mappings()) {
    std::error_code ignored;
    const fs::path& file = mapping.file;
    if (std::ranges::count(binaries, file) > 0) continue;
    if (equivalent(file, "/proc/self/exe", ignored) || (!is_nvidias(file) && !is_too_large(file))) {
      binaries.push_back(file);
    }
  }
  return binaries;
}

fs::path binary_at(const void* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  for (const auto& [begin, end, file] : executable_mappings()) {
    if (begin <= number && number < end) return file;
  }
  return {};
}

}  // namespace fatkernel
