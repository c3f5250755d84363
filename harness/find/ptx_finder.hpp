// Finds the PTX of kernels that are already loaded, by their names. It makes no CUDA call.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/fuse/ptx.hpp"
#include "harness/store/disk_cache.hpp"

namespace fatkernel {

/// What the driver says of a kernel.
struct LoadedKernel {
  std::string symbol{};                          ///< Mangled.
  int architecture = 0;                          ///< Of the PTX that it was made from: 90.
  std::vector<std::size_t> parameter_offsets{};  ///< One for each parameter.
  std::size_t parameter_bytes = 0;               ///< Up to the end of the last.
};

struct PtxText {
  std::string name{};  ///< For messages.
  std::string text{};
};

struct PtxPlaces {
  std::vector<PtxText> given{};
  /// Searched with cuobjdump, and only for kernels that `given` does not have.
  std::vector<std::filesystem::path> binaries{};
  DiskCache cache{};
};

struct FoundPtx {
  /// Null if the kernel has none that is surely its own. Kernels of one module share it.
  std::shared_ptr<const ptx::Module> module{};
  /// If so, why and how to mend it, as in "no PTX for it was found; ...". It does not name the
  /// kernel, so that kernels with one trouble can share a line.
  std::string trouble{};
};

/// One result for each kernel. Throws InputError, naming it, if a given text is not PTX.
std::vector<FoundPtx> find_ptx(std::span<const LoadedKernel> kernels, const PtxPlaces& places);

/// This process's program and those of its shared libraries that may hold the user's kernels.
std::vector<std::filesystem::path> own_binaries();

/// What fatkernel_embed_ptx has built into this process.
std::vector<PtxText> embedded_ptx();

}  // namespace fatkernel
