// What this process has loaded: its binaries, and the notes that cmake/embedded_ptx.cu.in leaves in
// them.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string_view>
#include <system_error>

#include <link.h>

#include "harness/model/errors.hpp"
#include "harness/store/elf_file.hpp"
#include "harness/support/arithmetic.hpp"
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

constexpr std::string_view owner("fatkernel\0", 10);
constexpr std::uint32_t format = 1;

void read_texts(const char* value, std::vector<PtxText>& texts) {
  std::int64_t distance = 0;
  std::memcpy(&distance, value, sizeof distance);
  for (const char* next = value + distance; *next != '\0';) {
    const PtxText& read = texts.emplace_back(PtxText{next, next + std::strlen(next) + 1, true});
    next += read.name.size() + read.text.size() + 2;
  }
}

void read_notes(std::string_view notes, std::vector<PtxText>& texts) {
  // Not the segment's alignment: mold puts these notes behind GNU's properties, which ask for 8.
  const auto aligned = [](std::size_t bytes) { return divide_up(bytes, 4) * 4; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t value = aligned(sizeof note + note.n_namesz);
    if (value + note.n_descsz > notes.size()) return;
    if (notes.substr(sizeof note, note.n_namesz) == owner && note.n_type == format) {
      read_texts(&notes[value], texts);
    }
    notes.remove_prefix(std::min(notes.size(), aligned(value + note.n_descsz)));
  }
}

int read_binary(dl_phdr_info* binary, std::size_t /*size*/, void* texts) {
  for (const Elf64_Phdr& segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number.
    const auto* const notes = reinterpret_cast<const char*>(binary->dlpi_addr + segment.p_vaddr);
    read_notes({notes, segment.p_memsz}, *static_cast<std::vector<PtxText>*>(texts));
  }
  return 0;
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

std::vector<PtxText> embedded_ptx() {
  std::vector<PtxText> texts;
  dl_iterate_phdr(read_binary, &texts);  // No library can be unloaded meanwhile.
  return texts;
}

}  // namespace fatkernel
