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

/// Those of the recorded options that are not known to leave results alone. Empty if none.
std::string risky_ptxas_options(std::string_view text);

}  // namespace fatkernel
