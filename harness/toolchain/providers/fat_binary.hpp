// The device code in a program or a shared library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/errors.hpp"
#include "harness/store/disk_cache.hpp"
#include "harness/store/elf_file.hpp"

namespace fatkernel {

struct NoCuobjdumpError : InputError {
  NoCuobjdumpError() : InputError("there is no cuobjdump") {}
};

/// A cubin or a module of PTX, as the headers of its fat binary describe it. It is read on demand,
/// and its functions throw InputError with the cause if that fails.
struct DeviceImage {
  std::string name;  ///< For messages.
  bool is_ptx;
  std::string target;  ///< "sm_90a"
  std::shared_ptr<ElfFile> file;
  std::uint64_t offset, header_bytes, bytes;  ///< Its place in that file.
  DiskCache cache;
  mutable std::optional<std::vector<std::string>> known_kernels{};

  /// Whether it takes cuobjdump to read it, as it does for PTX and for compressed cubins.
  [[nodiscard]] bool is_packed() const;
  /// The cubin, or the PTX with its ptxas options.
  [[nodiscard]] std::string contents() const;
  /// Their mangled names, sorted.
  [[nodiscard]] const std::vector<std::string>& kernels() const;
};

/// What one compile, or one link, made for all its targets. The driver loads it as one module.
struct FatBinary {
  std::filesystem::path binary{};
  std::vector<DeviceImage> images{};
};

/// Those that a program, a library or a .fatbin file holds. Throws InputError with the cause if
/// they cannot be listed.
std::vector<FatBinary> read_fat_binaries(const std::filesystem::path& binary,
                                         const DiskCache& cache);

}  // namespace fatkernel
