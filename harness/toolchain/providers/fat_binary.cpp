#include "harness/toolchain/providers/fat_binary.hpp"

#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/store/fat_binary_format.hpp"
#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/cubin.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"

namespace fatkernel {
namespace {

/// In the folder, on a copy of the fat binary.
std::string run_cuobjdump(std::vector<std::string> arguments, const std::string& fat_binary,
                          const TemporaryFolder& folder) {
  constexpr std::size_t max_bytes = std::size_t{1} << 30;
  try {
    arguments.insert(arguments.begin(), find_in_toolkit("cuobjdump"));
  } catch (const InputError&) {
    throw NoCuobjdumpError();
  }
  write_files({{folder.path() / "code.fatbin", fat_binary}});
  arguments.emplace_back("code.fatbin");
  auto [succeeded, output] = run_process(arguments, folder.path(), folder, max_bytes);
  if (output.size() >= max_bytes) throw InputError("it holds over 1 GiB of PTX");
  if (!succeeded) {
    output.erase(output.find_last_not_of('\n') + 1);
    throw InputError(
        fmt::format("cuobjdump failed: {:.200}", output.substr(output.rfind('\n') + 1)));
  }
  // Standard error may break into the middle of a line.
  for (const char* start : {"cuobjdump warning", "cuobjdump error", "cuobjdump info"}) {
    if (const std::size_t at = output.find(start); at != std::string::npos) {
      throw InputError(fmt::format("{:.200}", output.substr(at, output.find('\n', at) - at)));
    }
  }
  return std::move(output);
}

// Each of these two takes a fat binary of one image, and throws InputError with the cause if it
// fails.

/// The text, with its ptxas options.
std::string unpack_ptx(const std::string& fat_binary) {
  const HeldSignals held;
  const TemporaryFolder folder;
  // A heading of lines such as "ptxasOptions = -v", a blank line, and the text.
  const std::string output = run_cuobjdump({"-ptx"}, fat_binary, folder);
  const std::size_t text = output.find("\n\n", output.find("Fatbin ptx code"));
  if (text == std::string::npos) throw InputError("cuobjdump gave no PTX");
  constexpr std::string_view field = "\nptxasOptions = ";
  std::string_view options;
  if (const std::size_t at = output.find(field); at < text) {
    options = std::string_view(output).substr(at + field.size());
  }
  return with_ptxas_options(options.substr(0, options.find('\n')), &output[text]);
}

std::string unpack_cubin(const std::string& fat_binary) {
  const HeldSignals held;
  const TemporaryFolder folder;
  run_cuobjdump({"-xelf", "all"}, fat_binary, folder);
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder.path())) {
    if (file.extension() != ".cubin") continue;
    std::string cubin = read_file(file);
    if (is_whole_cubin(cubin)) return cubin;
  }
  throw InputError("cuobjdump gave no whole cubin");
}

constexpr const char* unknown_form = "its device code has an unknown form";

}  // namespace

bool DeviceImage::is_packed() const {
  return is_ptx || file->read_bytes(offset + header_bytes, SELFMAG) != ELFMAG;
}

std::string DeviceImage::contents() const {
  if (!is_packed()) return file->read_bytes(offset + header_bytes, bytes);
  const FatBinaryHeader header{.bytes = header_bytes + bytes};
  const std::string alone = std::string(reinterpret_cast<const char*>(&header), sizeof header) +
                            file->read_bytes(offset, header.bytes);
  if (std::optional<std::string> known = cache.find(alone)) return std::move(*known);
  std::string unpacked = is_ptx ? unpack_ptx(alone) : unpack_cubin(alone);
  cache.store(alone, unpacked);
  return unpacked;
}

const std::vector<std::string>& DeviceImage::kernels() const {
  if (!known_kernels) {
    known_kernels = is_ptx ? outline_of(name, contents()).kernels : kernels_in(contents());
    sort_unique(*known_kernels);
  }
  return *known_kernels;
}

std::vector<FatBinary> read_fat_binaries(const std::filesystem::path& binary,
                                         const DiskCache& cache) {
  const auto file = std::make_shared<ElfFile>(binary);
  Elf64_Shdr section = file->section(".nv_fatbin").value_or(Elf64_Shdr{});
  if (binary.extension() == ".fatbin") section.sh_size = file_size(binary);
  const std::uint64_t end = section.sh_offset + section.sh_size;
  std::vector<FatBinary> all;
  std::size_t counts[2] = {};  // As `cuobjdump -lelf` and `-lptx` count.
  for (std::uint64_t at = section.sh_offset; at + sizeof(FatBinaryHeader) <= end;) {
    const auto header = file->read_table<FatBinaryHeader>(at, 1)[0];
    if (header.magic == 0) {  // Padding.
      at += 8;
      continue;
    }
    if (header.magic != FatBinaryHeader().magic || header.header_bytes == 0 ||
        header.bytes > end - at) {
      throw InputError(unknown_form);
    }
    FatBinary& fat_binary = all.emplace_back(FatBinary{binary});
    at += header.header_bytes;
    for (const std::uint64_t last = at + header.bytes; at < last;) {
      const auto image = file->read_table<ImageHeader>(at, 1)[0];
      if (image.header_bytes == 0 || image.bytes > last - at) throw InputError(unknown_form);
      if (const bool is_ptx = image.kind == ImageHeader::ptx;
          is_ptx || image.kind == ImageHeader::cubin) {
        fat_binary.images.push_back({fmt::format("{} ({} file {})", binary.string(),
                                                 is_ptx ? "PTX" : "ELF", ++counts[is_ptx ? 1 : 0]),
                                     is_ptx, image.target(), file, at, image.header_bytes,
                                     image.bytes, cache});
      }
      at += image.header_bytes + image.bytes;
    }
  }
  return all;
}

}  // namespace fatkernel
