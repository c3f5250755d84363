#include "cli/output_file.hpp"

#include <string>
#include <system_error>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::cli {

void require_replaceable(const std::filesystem::path& path, std::string_view signature) {
  if (std::error_code missing; !std::filesystem::exists(path, missing)) return;
  const std::string start = read_start(path);
  if (start.empty() || start.find(signature) != std::string::npos) return;
  throw InputError(fmt::format(
      "{} exists, and this command did not write it; name another file with -o, or replace it with "
      "--force",
      path.string()));
}

}  // namespace fatkernel::cli
