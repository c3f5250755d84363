#include "harness/find/elf_file.hpp"

#include <string_view>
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

ElfFile::ElfFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  bytes_ = file_size(path_, error);
  if (error) throw InputError(fmt::format("cannot read {}: {}", path_.string(), error.message()));
  stream_.open(path_, std::ios::binary);
  if (bytes_ < sizeof(Elf64_Ehdr) || read_bytes(0, SELFMAG + 1) != ELFMAG "\2") return;

  const auto header = read<Elf64_Ehdr>(0);
  if (header.e_shoff == 0) return;
  // Numbers that are too large for the header stand in the first section's.
  const auto first = read<Elf64_Shdr>(header.e_shoff);
  const auto count =
      static_cast<std::uint32_t>(header.e_shnum > 0 ? header.e_shnum : first.sh_size);
  const std::string table = read_bytes(header.e_shoff, count * sizeof first);
  sections_.resize(count);
  if (count > 0) std::memcpy(sections_.data(), table.data(), table.size());
  const std::size_t names = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
  if (names < count)
    section_names_ = read_bytes(sections_[names].sh_offset, sections_[names].sh_size);
}

std::optional<Elf64_Shdr> ElfFile::device_code() const {
  for (const Elf64_Shdr& section : sections_) {
    if (name_at(section_names_, section.sh_name) == ".nv_fatbin") return section;
  }
  return std::nullopt;
}

std::string ElfFile::read_bytes(std::uint64_t offset, std::uint64_t count) {
  if (offset > bytes_ || count > bytes_ - offset) {
    throw InputError(fmt::format("{} is cut short", path_.string()));
  }
  std::string bytes(count, '\0');
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (!stream_.read(bytes.data(), static_cast<std::streamsize>(count))) {
    throw InputError(fmt::format("cannot read {}", path_.string()));
  }
  return bytes;
}

}  // namespace fatkernel
