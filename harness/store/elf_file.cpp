#include "harness/store/elf_file.hpp"

#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

std::string_view name_at(const std::string& names, std::size_t offset) {
  return offset < names.size() ? &names[offset] : "";
}

}  // namespace

ElfFile::ElfFile(const std::filesystem::path& path)
    : name_(path), stream_(std::make_unique<std::ifstream>(path, std::ios::binary)) {
  std::error_code error;
  bytes_ = file_size(path, error);
  if (error) throw InputError(fmt::format("cannot read {}: {}", name_, error.message()));
  read_sections();
}

ElfFile::ElfFile(std::string name, const std::string& bytes)
    : name_(std::move(name)),
      stream_(std::make_unique<std::istringstream>(bytes)),
      bytes_(bytes.size()) {
  read_sections();
}

void ElfFile::read_sections() {
  if (bytes_ < sizeof(Elf64_Ehdr) || read_bytes(0, SELFMAG + 1) != ELFMAG "\2") return;
  const auto header = read_table<Elf64_Ehdr>(0, 1)[0];
  if (header.e_shoff == 0) return;
  // Numbers that are too large for the header stand in the first section's.
  const auto first = read_table<Elf64_Shdr>(header.e_shoff, 1)[0];
  const auto count =
      static_cast<std::uint32_t>(header.e_shnum > 0 ? header.e_shnum : first.sh_size);
  sections_ = read_table<Elf64_Shdr>(header.e_shoff, count);
  const std::size_t names = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
  if (names < count)
    section_names_ = read_bytes(sections_[names].sh_offset, sections_[names].sh_size);
}

std::optional<Elf64_Shdr> ElfFile::section(std::string_view name) const {
  for (const Elf64_Shdr& section : sections_) {
    if (name_at(section_names_, section.sh_name) == name) return section;
  }
  return std::nullopt;
}

std::string ElfFile::contents(std::string_view section_name) {
  const std::optional<Elf64_Shdr> found = section(section_name);
  return found ? read_bytes(found->sh_offset, found->sh_size) : "";
}

std::vector<ElfFile::Symbol> ElfFile::symbols() {
  const Elf64_Shdr table = section(".symtab").value_or(Elf64_Shdr{});
  const std::string names = contents(".strtab");
  std::vector<Symbol> all;
  for (const auto& entry :
       read_table<Elf64_Sym>(table.sh_offset, table.sh_size / sizeof(Elf64_Sym)))
    all.push_back({std::string(name_at(names, entry.st_name)), entry});
  return all;
}

std::string ElfFile::read_bytes(std::uint64_t offset, std::uint64_t count) {
  if (offset > bytes_ || count > bytes_ - offset) {
    throw InputError(fmt::format("{} is cut short", name_));
  }
  std::string bytes(count, '\0');
  stream_->seekg(static_cast<std::streamoff>(offset));
  if (!stream_->read(bytes.data(), static_cast<std::streamsize>(count))) {
    throw InputError(fmt::format("cannot read {}", name_));
  }
  return bytes;
}

}  // namespace fatkernel
