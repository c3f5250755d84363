// The little of ELF that is needed to look into programs and cubins.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <elf.h>

namespace fatkernel {

/// Reads only what is asked for. Throws InputError if the file cannot be read or is cut short.
class ElfFile {
 public:
  struct Symbol {
    std::string name;
    Elf64_Sym entry;
  };

  /// A file that is not 64-bit ELF has no sections.
  explicit ElfFile(const std::filesystem::path& path);
  /// A file that is already in memory. `name` is for messages.
  ElfFile(std::string name, const std::string& bytes);

  [[nodiscard]] std::optional<Elf64_Shdr> section(std::string_view name) const;
  /// Empty if there is no such section.
  [[nodiscard]] std::string contents(std::string_view section_name);
  [[nodiscard]] std::vector<Symbol> symbols();

  [[nodiscard]] std::string read_bytes(std::uint64_t offset, std::uint64_t count);
  template <class Plain>
  [[nodiscard]] std::vector<Plain> read_table(std::uint64_t offset, std::uint32_t count) {
    const std::string bytes = read_bytes(offset, count * sizeof(Plain));
    std::vector<Plain> table(count);
    if (count > 0) std::memcpy(static_cast<void*>(table.data()), bytes.data(), bytes.size());
    return table;
  }

 private:
  void read_sections();

  std::string name_;
  std::unique_ptr<std::istream> stream_;
  std::uintmax_t bytes_ = 0;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
};

}  // namespace fatkernel
