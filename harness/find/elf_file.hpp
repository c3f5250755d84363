// The little of ELF that the search for PTX needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include <elf.h>

namespace fatkernel {

/// Reads only what is asked for. Throws InputError if the file cannot be read or is cut short.
class ElfFile {
 public:
  /// A file that is not 64-bit ELF has no sections.
  explicit ElfFile(std::filesystem::path path);

  /// Where nvcc puts the device code that the program loads.
  [[nodiscard]] std::optional<Elf64_Shdr> device_code() const;

  template <class Plain>
  [[nodiscard]] Plain read(std::uint64_t offset) {
    Plain value{};
    std::memcpy(&value, read_bytes(offset, sizeof value).data(), sizeof value);
    return value;
  }

 private:
  std::string read_bytes(std::uint64_t offset, std::uint64_t count);

  std::filesystem::path path_;
  std::ifstream stream_;
  std::uintmax_t bytes_ = 0;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
};

}  // namespace fatkernel
