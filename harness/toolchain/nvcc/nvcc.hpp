// Compiles CUDA files to PTX, through a cache that is keyed by the preprocessed source.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/errors.hpp"
#include "harness/store/disk_cache.hpp"
#include "harness/toolchain/nvcc/nvcc_flags.hpp"

namespace fatkernel {

using BuildTexts = std::vector<std::string>;

/// DiskCache::find and DiskCache::store, for lists of texts.
std::optional<BuildTexts> find_build(const DiskCache& cache, const BuildTexts& key);
void store_build(const DiskCache& cache, const BuildTexts& key, const BuildTexts& value);

/// Even a hit on disk takes a run of the preprocessor. Loads that share a memo skip that, and so
/// see each source as the first of them did. Threads may share it.
class BuildMemo {
 public:
  BuildTexts get(const BuildTexts& key, const std::function<BuildTexts()>& make);

 private:
  std::mutex mutex_;
  std::map<BuildTexts, BuildTexts> values_;
};

/// The __global__ templates that preprocessed CUDA declares, each as its qualified name with
/// arguments of the kinds that it takes: "ns::tile<float, 16>". They are sorted, and anonymous
/// namespaces are no part of a name.
std::vector<std::string> find_kernel_templates(std::string_view preprocessed);

/// The variables through which instances are asked for. Only a module built with -G keeps them.
inline constexpr std::string_view instance_prefix = "fatkernel_instance_";

/// What came of asking for an instance of a template: one of the two.
struct Instance {
  std::string entry{};
  std::string refusal{};  ///< The compiler's reason why this file has no such instance.
};

struct Compilation {
  std::string ptx{};
  std::vector<Instance> instances{};
};

/// It holds the compiler's messages.
struct CompileError : InputError {
  using InputError::InputError;
};

/// Threads may share it. All paths are absolute.
class Nvcc {
 public:
  /// Throws InputError if there is no nvcc. `memo` may be null.
  Nvcc(NvccFlags flags, std::filesystem::path folder, DiskCache cache,
       std::shared_ptr<BuildMemo> memo);

  /// What nvcc itself would tell ptxas, given the flags and its environment, as far as that can
  /// change what a kernel computes. Throws CompileError.
  [[nodiscard]] std::vector<std::string> ptxas_options() const;
  /// An instance of each of the file's __global__ templates. Throws CompileError.
  [[nodiscard]] std::vector<std::string> templates(const std::filesystem::path& file) const;
  /// `addresses` are C++ expressions for the instances to make. Throws CompileError.
  [[nodiscard]] Compilation compile(const std::filesystem::path& file,
                                    const std::vector<std::string>& addresses) const;

 private:
  struct Run;
  [[nodiscard]] BuildTexts command(const std::string& phase) const;
  [[nodiscard]] Run run(const std::string& phase, const std::filesystem::path& file,
                        const std::string& ending) const;
  [[nodiscard]] BuildTexts request_key(const std::string& phase, const std::filesystem::path& file,
                                       const std::vector<std::string>& addresses) const;
  [[nodiscard]] std::string preprocess(const std::filesystem::path& file,
                                       const std::string& ending) const;
  [[nodiscard]] BuildTexts build(const std::filesystem::path& file,
                                 const std::vector<std::string>& addresses) const;
  [[nodiscard]] BuildTexts find_or_build(const std::filesystem::path& file,
                                         const std::vector<std::string>& addresses) const;

  NvccFlags flags_;
  std::filesystem::path folder_;
  std::filesystem::path program_;
  DiskCache cache_;
  std::shared_ptr<BuildMemo> memo_;
};

}  // namespace fatkernel
