// Finds the PTX of kernels that are already loaded, and checks it against their machine code. It
// makes no CUDA call.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/ptx/kernels.hpp"
#include "harness/ptx/ptx.hpp"
#include "harness/store/disk_cache.hpp"

namespace fatkernel {

/// The PTX that a compiler made a kernel from at run time, and what it told ptxas.
struct JitSource {
  std::string ptx{};
  std::vector<std::string> ptxas_options{};
};

/// What the driver says of a kernel.
struct LoadedKernel {
  std::string symbol{};                          ///< Mangled.
  int architecture = 0;                          ///< Of the PTX that it was made from: 90.
  std::vector<std::size_t> parameter_offsets{};  ///< One for each parameter.
  std::size_t parameter_bytes = 0;               ///< Up to the end of the last.
  int binary_architecture = architecture;        ///< Of its machine code.
  /// All the kernels of its module, sorted. Empty if they are not known.
  std::vector<std::string> siblings{};
  /// The file that registered it with this library's CUDA runtime, if one did.
  std::filesystem::path binary{};
  /// If set, no other PTX is looked for. Names repeat among the variants that an autotuner makes.
  std::shared_ptr<const JitSource> source{};
};

struct PtxText {
  std::string name{};  ///< For messages.
  std::string text{};
  bool is_embedded = false;  ///< If so, it can only be of a kernel that some binary has.
};

struct PtxPlaces {
  std::vector<PtxText> given{};
  /// Those that a kernel may come from if it names none.
  std::vector<std::filesystem::path> binaries{};
  DiskCache cache{};
  /// Whether the binaries' own PTX may be used. Their code is checked against in any case.
  bool search_binaries = true;
  /// Whether the driver compiles PTX as the installed ptxas does, being of the same version.
  bool driver_is_toolkits = true;
  std::string why_none{};  ///< If set, it is the trouble of a kernel for which nothing is found.
};

struct FoundPtx {
  /// Null if the kernel has none that is surely its own. Kernels of one module share it.
  std::shared_ptr<const ptx::Module> module{};
  /// If so, why and how to mend it, as in "no PTX for it was found; ...". It does not name the
  /// kernel, so that kernels with one trouble can share a line.
  std::string trouble{};
  std::optional<OriginalBuild> build{};  ///< It comes with a module.
};

/// One result for each kernel. Throws InputError, naming it, if a given text is not PTX.
std::vector<FoundPtx> find_ptx(std::span<const LoadedKernel> kernels, const PtxPlaces& places);

/// This process's program and those of its shared libraries that may hold the user's kernels.
std::vector<std::filesystem::path> own_binaries();

/// The file that this address of the process lies in, named as in `own_binaries`. Empty if none.
std::filesystem::path binary_at(const void* address);

/// What fatkernel_embed_ptx has built into this process.
std::vector<PtxText> embedded_ptx();

}  // namespace fatkernel
