#include "harness/record/images.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "harness/store/elf_file.hpp"
#include "harness/store/fat_binary_format.hpp"

namespace fatkernel::record {
namespace {

struct Wrapper {
  static constexpr std::uint32_t own_magic = 0x466243b1;

  std::uint32_t magic, version;
  const char* fat_binary;
};

template <class Plain>
Plain plain_at(const char* bytes) {
  Plain value{};
  std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
  return value;
}

bool starts_with_magic(const char* bytes, std::uint32_t magic) {
  return std::strncmp(bytes, reinterpret_cast<const char*>(&magic), sizeof magic) == 0;
}

std::size_t size_of_elf(const char* bytes) {
  const auto header = plain_at<Elf64_Ehdr>(bytes);
  std::size_t size = std::max(header.e_shoff + (std::size_t{header.e_shnum} * header.e_shentsize),
                              header.e_phoff + (std::size_t{header.e_phnum} * header.e_phentsize));
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = plain_at<Elf64_Shdr>(bytes + header.e_shoff + (i * header.e_shentsize));
    // CUDA's own kinds of section may state a size and have no bytes.
    const bool has_bytes = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    if (has_bytes) size = std::max(size, section.sh_offset + section.sh_size);
  }
  return size;
}

/// Calls `visit(header, bytes)` for each image, with its header among the bytes.
template <class Visit>
void for_each_image(std::string_view fat_binary, Visit visit) {
  if (fat_binary.size() < sizeof(FatBinaryHeader)) return;
  std::size_t at = plain_at<FatBinaryHeader>(&fat_binary.front()).header_bytes;
  while (at + sizeof(ImageHeader) <= fat_binary.size()) {
    const auto header = plain_at<ImageHeader>(&fat_binary[at]);
    if (header.header_bytes == 0) return;
    const std::string_view image = fat_binary.substr(at, header.header_bytes + header.bytes);
    visit(header, image);
    at += image.size();
  }
}

/// Literals, and the empty objects that the headers of CUDA's C++ libraries put in every module.
bool is_compilers_own(const ElfFile::Symbol& symbol) {
  const std::string& name = symbol.name;
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return name.empty() || name.starts_with('$') || name.starts_with("__unnamed_") ||
         name.starts_with("__nv_reservedSMEM") || name.starts_with(".nv.") ||
         (symbol.entry.st_size == 1 && (has("4cuda") || has("6thrust") || has("3cub")));
}

}  // namespace

bool is_fat_binary_wrapper(const void* image) {
  return starts_with_magic(static_cast<const char*>(image), Wrapper::own_magic);
}

std::string_view whole_image(const void* image) {
  const char* bytes = static_cast<const char*>(image);
  if (is_fat_binary_wrapper(bytes)) bytes = plain_at<Wrapper>(bytes).fat_binary;
  if (starts_with_magic(bytes, FatBinaryHeader().magic)) {
    const auto header = plain_at<FatBinaryHeader>(bytes);
    return {bytes, header.header_bytes + header.bytes};
  }
  if (std::strncmp(bytes, ELFMAG, SELFMAG) == 0) return {bytes, size_of_elf(bytes)};
  return bytes;
}

const char* extension_of(std::string_view image) {
  if (image.starts_with(ELFMAG)) return "cubin";
  const bool is_fat = image.size() >= sizeof(FatBinaryHeader) &&
                      plain_at<FatBinaryHeader>(&image.front()).magic == FatBinaryHeader().magic;
  return is_fat ? "fatbin" : "ptx";
}

std::string without_other_architectures(std::string_view image, int ptx_architecture,
                                        int binary_architecture) {
  if (std::string_view(extension_of(image)) != "fatbin") return std::string(image);
  std::string kept;
  for_each_image(image, [&](const ImageHeader& header, std::string_view bytes) {
    const int wanted = header.kind == ImageHeader::ptx ? ptx_architecture : binary_architecture;
    if (std::cmp_equal(header.architecture, wanted)) kept += bytes;
  });
  if (kept.empty()) return std::string(image);
  const FatBinaryHeader header{.bytes = kept.size()};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + kept;
}

bool is_whole(std::string_view image) {
  if (!image.starts_with(ELFMAG)) {
    const bool is_fat = std::string_view(extension_of(image)) == "fatbin";
    return !image.empty() && (!is_fat || whole_image(image.data()).size() == image.size());
  }
  if (image.size() < sizeof(Elf64_Ehdr)) return false;
  const auto header = plain_at<Elf64_Ehdr>(&image.front());
  return header.e_shentsize == sizeof(Elf64_Shdr) && header.e_shoff <= image.size() &&
         header.e_shnum * sizeof(Elf64_Shdr) <= image.size() - header.e_shoff &&
         size_of_elf(&image.front()) <= image.size();
}

bool has_ptx(std::string_view fat_binary) {
  bool found = false;
  for_each_image(fat_binary, [&](const ImageHeader& header, std::string_view /*bytes*/) {
    found = found || header.kind == ImageHeader::ptx;
  });
  return found;
}

std::vector<std::string> variables_in(const std::string& cubin) {
  constexpr unsigned cuda_object = 13;  // STT_CUDA_OBJECT
  ElfFile file("a cubin", cubin);
  const std::vector<ElfFile::Symbol> symbols = file.symbols();
  std::vector<std::pair<std::size_t, std::uint64_t>> function_addresses;  // Sections and offsets.
  for (const char* name :
       {".rela.nv.global.init", ".rela.nv.constant3", ".rel.nv.global.init", ".rel.nv.constant3"}) {
    const Elf64_Shdr section = file.section(name).value_or(Elf64_Shdr{});
    const std::string table = file.contents(name);
    for (std::size_t at = 0; at + sizeof(Elf64_Rel) <= table.size();
         at += std::max(section.sh_entsize, sizeof(Elf64_Rel))) {
      const auto relocation = plain_at<Elf64_Rel>(&table[at]);
      const std::size_t target = ELF64_R_SYM(relocation.r_info);
      if (target < symbols.size() && ELF64_ST_TYPE(symbols[target].entry.st_info) == STT_FUNC)
        function_addresses.emplace_back(section.sh_info, relocation.r_offset);
    }
  }
  std::vector<std::string> names;
  for (const ElfFile::Symbol& symbol : symbols) {
    const Elf64_Sym& entry = symbol.entry;
    const unsigned type = ELF64_ST_TYPE(entry.st_info);
    const auto is_inside = [&](const auto& place) {
      return place.first == entry.st_shndx && place.second - entry.st_value < entry.st_size;
    };
    if ((type == STT_OBJECT || type == cuda_object) && entry.st_size > 0 &&
        entry.st_shndx != SHN_UNDEF && !is_compilers_own(symbol) &&
        std::ranges::none_of(function_addresses, is_inside)) {
      names.push_back(symbol.name);
    }
  }
  return names;
}

}  // namespace fatkernel::record
