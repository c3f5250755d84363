// What can be learnt of PTX without parsing it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

struct PtxOutline {
  std::string target{};  ///< "sm_90a"
  /// It may hold too many names, since comments are searched too, but never too few.
  std::vector<std::string> kernels{};
};

/// Throws InputError, as "name:line: cause", unless the text starts as PTX does.
PtxOutline outline_of(std::string_view name, std::string_view text);

/// 90 for "sm_90a", and 0 for what is no target.
int architecture_of(std::string_view target);

/// Records in a first comment what ptxas was told, as cmake/keep_ptx.sh does too.
std::string with_ptxas_options(std::string_view options, std::string_view text);

/// What that comment says. Empty if there is none.
std::string_view recorded_ptxas_options(std::string_view text);

/// A command line as options that each hold their value, such as "--fmad=false", without those
/// that say nothing of the code, or only name its target.
std::vector<std::string> split_ptxas_options(std::string_view command);

/// Those of such options that a fused copy of a kernel cannot be shown to honour. Empty if none.
std::string risky_ptxas_options(std::vector<std::string> options);

}  // namespace fatkernel
