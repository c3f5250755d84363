#include "harness/fuse/cubin.hpp"

#include <algorithm>
#include <cstring>

#include "harness/store/elf_file.hpp"

namespace fatkernel {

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
  if (code.empty() || std::ranges::none_of(kernel.variables, &ptx::Variable::is_literal)) {
    return code;
  }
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
  // The first note's strings are the tool's name, its version, its branch and its arguments.
  const std::string notes = ElfFile("a cubin", cubin).contents(".note.nv.tkinfo");
  const std::size_t arguments = notes.find("-arch ");
  const bool by_ptxas = notes.find(std::string_view("\0ptxas\0", 7)) < arguments;
  return arguments != std::string::npos && by_ptxas ? &notes[arguments] : "";
}

}  // namespace fatkernel
