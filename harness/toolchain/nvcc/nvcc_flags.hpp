// The flags of a user's own build, sorted by the tool that must see them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

struct NvccFlags {
  /// nvcc hands its arguments to a shell, so none of these holds anything that a shell would act
  /// on.
  std::vector<std::string> nvcc{};
  /// For the host compiler, which preprocesses. These are any text, and reach it in a file.
  std::vector<std::string> preprocessor{};
  std::vector<std::string> ptxas{};  ///< Those that name it. Nvcc::ptxas_options has the rest.
};

/// `folder` is absolute. Throws SourceError.
NvccFlags sort_flags(std::span<const std::string> flags, const std::filesystem::path& folder,
                     int compute_capability);

/// The options of the ptxas command in the output of `nvcc --dryrun`, less those that concern only
/// files, targets, linking and messages. Each is one word, such as "--fmad=false".
std::vector<std::string> ptxas_options_in(std::string_view dry_run);

/// Flags whose relative paths start at `from`, rewritten to start at `to`. Throws SourceError.
std::vector<std::string> rebase_flags(std::span<const std::string> flags,
                                      const std::filesystem::path& from,
                                      const std::filesystem::path& to);

}  // namespace fatkernel
