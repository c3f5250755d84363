#include "harness/find/cuobjdump.hpp"

#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/find/elf_file.hpp"
#include "harness/find/ptx_outline.hpp"
#include "harness/model/errors.hpp"
#include "harness/store/process.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

/// cuobjdump does not say where one compile's images end, and only that tells whether a cubin has
/// PTX of its own. So this reads the headers of the fat binaries, which cuobjdump must then
/// confirm.
std::vector<DeviceImage> outline_images(const fs::path& binary) {
  struct UnitHeader {
    std::uint32_t magic;
    std::uint16_t version, header_bytes;
    std::uint64_t bytes;
  };
  struct ImageHeader {
    std::uint16_t kind, version;
    std::uint32_t header_bytes;
    std::uint64_t bytes;
  };
  constexpr std::uint32_t magic = 0xba55ed50;
  constexpr std::uint16_t ptx = 1;
  constexpr std::uint16_t cubin = 2;

  ElfFile file(binary);
  const Elf64_Shdr section = file.device_code().value_or(Elf64_Shdr{});
  const std::uint64_t end = section.sh_offset + section.sh_size;
  std::vector<DeviceImage> images;
  for (std::uint64_t at = section.sh_offset, unit = 0; at + sizeof(UnitHeader) <= end; ++unit) {
    const auto header = file.read<UnitHeader>(at);
    if (header.magic == 0) {  // Padding.
      at += 8;
      continue;
    }
    if (header.magic != magic || header.header_bytes == 0 || header.bytes > end - at) {
      throw InputError("its device code has an unknown form");
    }
    at += header.header_bytes;
    for (const std::uint64_t unit_end = at + header.bytes; at < unit_end;) {
      const auto image = file.read<ImageHeader>(at);
      if (image.header_bytes == 0 || image.bytes > unit_end - at) {
        throw InputError("its device code has an unknown form");
      }
      if (image.kind == ptx || image.kind == cubin) images.push_back({unit, image.kind == ptx});
      at += image.header_bytes + image.bytes;
    }
  }
  return images;
}

/// Extracting files would not do: with -lineinfo they are named after their sources, and two
/// sources of one name overwrite each other.
std::string run_cuobjdump(const fs::path& cuobjdump, const fs::path& binary) {
  constexpr std::size_t max_bytes = std::size_t{1} << 30;
  const HeldSignals held;
  const TemporaryFolder folder;
  auto [succeeded, output] = run_process({cuobjdump, "-ptx", "-symbols", fs::absolute(binary)},
                                         folder.path(), folder, max_bytes);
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

/// Of the line "name = value" in an image's heading. Empty if there is none.
std::string_view field(std::string_view heading, std::string_view name) {
  const std::string start = fmt::format("\n{} = ", name);
  const std::size_t at = heading.find(start);
  if (at == std::string_view::npos) return "";
  heading.remove_prefix(at + start.size());
  return heading.substr(0, heading.find('\n'));
}

/// `dump` is a heading, a blank line, and then PTX or a line for each symbol.
DeviceImage read_image(std::string_view dump) {
  const std::string_view heading = dump.substr(0, dump.find("\n\n"));
  const std::string_view body = dump.substr(heading.size());
  DeviceImage image{.is_ptx = dump.starts_with("ptx"),
                    .target = std::string(field(heading, "arch")),
                    .source = std::string(field(heading, "identifier"))};
  if (image.is_ptx) {
    image.text = with_ptxas_options(field(heading, "ptxasOptions"), body);
    PtxOutline outline = outline_of("its PTX", image.text);
    image.target = std::move(outline.target);
    image.kernels = std::move(outline.kernels);
    return image;
  }
  if (architecture_of(image.target) == 0 || body.find("\nsymbols:") == std::string_view::npos) {
    throw InputError("cuobjdump does not list a cubin's kernels");
  }
  std::istringstream lines{std::string(body)};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("STT_FUNC") && line.find(" U ") == std::string::npos) {
      image.kernels.push_back(line.substr(line.rfind(' ') + 1));
    }
  }
  return image;
}

}  // namespace

std::vector<DeviceImage> dump_images(const fs::path& cuobjdump, const fs::path& binary) {
  constexpr std::string_view start = "\nFatbin ";
  const std::vector<DeviceImage> expected = outline_images(binary);
  const std::string output = run_cuobjdump(cuobjdump, binary);
  std::vector<DeviceImage> images;
  for (std::size_t next = output.find(start); next != std::string::npos;) {
    const std::size_t begin = next + start.size();
    next = output.find(start, begin);
    const std::string_view dump = std::string_view(output).substr(begin, next - begin);
    if (dump.starts_with("ptx ") || dump.starts_with("elf ")) images.push_back(read_image(dump));
  }
  if (!std::ranges::equal(images, expected, {}, &DeviceImage::is_ptx, &DeviceImage::is_ptx)) {
    throw InputError("cuobjdump does not list all of its device code");
  }
  for (std::size_t i = 0; i < images.size(); ++i) images[i].unit = expected[i].unit;
  return images;
}

}  // namespace fatkernel
