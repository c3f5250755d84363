#include "harness/toolchain/cubin.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "harness/store/elf_file.hpp"

namespace fatkernel {
namespace {

/// The instructions do not show these: the size of its static shared memory, and its launch bounds.
std::string launch_limits_of(ElfFile& file, const std::string& entry) {
  constexpr char sized_format = 0x04;
  constexpr char max_threads = 0x05;       // EIATTR_MAX_THREADS
  constexpr char required_threads = 0x10;  // EIATTR_REQNTID
  std::string limits =
      std::to_string(file.section(".nv.shared." + entry).value_or(Elf64_Shdr()).sh_size);
  // Each attribute has a byte for its format, one for its kind, and two for its value or its size.
  const std::string attributes = file.contents(".nv.info." + entry);
  for (std::size_t at = 0; at + 4 <= attributes.size();) {
    std::uint16_t size = 0;
    if (attributes[at] == sized_format) std::memcpy(&size, &attributes[at + 2], sizeof size);
    if (attributes[at + 1] == max_threads || attributes[at + 1] == required_threads) {
      limits.append(attributes, at, 4 + size);
    }
    at += 4 + size;
  }
  return limits;
}

}  // namespace

// The tables of sections and segments come last in the file.
bool is_whole_cubin(std::string_view cubin) {
  Elf64_Ehdr header{};
  if (cubin.size() < sizeof header) return false;
  std::memcpy(&header, cubin.data(), sizeof header);
  return header.e_shoff + (std::size_t{header.e_shnum} * header.e_shentsize) <= cubin.size() &&
         header.e_phoff + (std::size_t{header.e_phnum} * header.e_phentsize) <= cubin.size();
}

std::string machine_code_of(const std::string& cubin, const ptx::KernelFacts& kernel) {
  ElfFile file("a cubin", cubin);
  std::string code;
  for (const ptx::Function* function : kernel.functions) {
    code += file.contents(".text." + function->name);
    code += file.contents(".nv.constant2." + function->name);
  }
  if (code.empty()) return code;
  code += launch_limits_of(file, kernel.functions.front()->name);
  if (std::ranges::none_of(kernel.variables, &ptx::Variable::is_literal)) return code;
  const std::string initial_values = file.contents(".nv.global.init");
  const std::vector<ElfFile::Symbol> symbols = file.symbols();
  for (const ptx::Variable* variable : kernel.variables) {
    const auto symbol = std::ranges::find(symbols, variable->name, &ElfFile::Symbol::name);
    if (!variable->is_literal() || variable->initializer.empty() || symbol == symbols.end()) {
      continue;
    }
    code.append(initial_values, std::min(symbol->entry.st_value, initial_values.size()),
                symbol->entry.st_size);
  }
  return code;
}

std::vector<std::string> kernels_in(const std::string& cubin) {
  constexpr unsigned char entry_mark = 0x10;  // STO_CUDA_ENTRY
  std::vector<std::string> names;
  for (const auto& [name, entry] : ElfFile("a cubin", cubin).symbols()) {
    if ((entry.st_other & entry_mark) != 0 && entry.st_shndx != SHN_UNDEF) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::string ptxas_command_of(const std::string& cubin) {
  // Each note's strings are a tool's name, its version, its branch and its arguments.
  const std::string notes = ElfFile("a cubin", cubin).contents(".note.nv.tkinfo");
  const std::size_t arguments = notes.find("-arch ", notes.find(std::string_view("\0ptxas\0", 7)));
  return arguments != std::string::npos ? &notes[arguments] : "";
}

bool is_linked(const std::string& cubin) {
  return ElfFile("a cubin", cubin)
             .contents(".note.nv.tkinfo")
             .find(std::string_view("\0nvlink\0", 8)) != std::string::npos;
}

}  // namespace fatkernel
