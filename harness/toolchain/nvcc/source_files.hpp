// The files of a request as modules, each with those of the wanted instances that it can make.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/toolchain/cpp_name.hpp"
#include "harness/toolchain/nvcc/nvcc.hpp"
#include "harness/toolchain/nvcc/nvcc_flags.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {

struct WantedInstance {
  std::size_t wanted = 0;  ///< Its place in the request.
  Instance instance{};
};

struct SourceFile {
  std::shared_ptr<const ptx::Module> module{};
  std::vector<WantedInstance> instances{};
};

/// Its functions work on several files at a time, and throw SourceError.
class SourceFiles {
 public:
  /// Checks the flags and the list of files. The request must outlive this.
  explicit SourceFiles(const SourceRequest& request);

  [[nodiscard]] const std::vector<std::string>& ptxas_options() const { return ptxas_options_; }
  /// An instance of each of each file's __global__ templates. A .ptx file has none.
  std::vector<std::vector<CppName>> templates();
  /// `wanted` are the request's names.
  std::vector<SourceFile> load(std::span<const CppName> wanted);

 private:
  /// Expressions for instances, and the places in the request of the names that ask for each.
  using Requests = std::map<std::string, std::vector<std::size_t>>;
  std::vector<Requests> requests_for(std::span<const CppName> wanted);
  SourceFile load_one(ModuleId module, const Requests& requests);

  const SourceRequest& request_;
  std::filesystem::path folder_;
  std::optional<Nvcc> nvcc_;  ///< Only if a file or a flag needs it.
  std::vector<std::string> ptxas_options_;
};

}  // namespace fatkernel
