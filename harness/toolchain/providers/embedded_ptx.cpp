// Reads the notes that cmake/embedded_ptx.cu.in leaves.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <link.h>

#include "harness/support/arithmetic.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"

namespace fatkernel {
namespace {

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

std::vector<PtxText> embedded_ptx() {
  std::vector<PtxText> texts;
  dl_iterate_phdr(read_binary, &texts);  // No library can be unloaded meanwhile.
  return texts;
}

}  // namespace fatkernel
