#include "harness/toolchain/providers/cuobjdump.hpp"

#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "harness/toolchain/cubin.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"

namespace fatkernel {
namespace {

/// In the folder, on a copy of the fat binary.
std::string run_cuobjdump(std::vector<std::string> arguments, const std::string& fat_binary,
                          const TemporaryFolder& folder) {
  constexpr std::size_t max_bytes = std::size_t{1} << 30;
  try {
    arguments.insert(arguments.begin(), find_in_toolkit("cuobjdump"));
  } catch (const InputError&) {
    throw NoCuobjdumpError();
  }
  write_files({{folder.path() / "code.fatbin", fat_binary}});
  arguments.emplace_back("code.fatbin");
  auto [succeeded, output] = run_process(arguments, folder.path(), folder, max_bytes);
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

}  // namespace

std::string unpack_ptx(const std::string& fat_binary) {
  const HeldSignals held;
  const TemporaryFolder folder;
  // A heading of lines such as "ptxasOptions = -v", a blank line, and the text.
  const std::string output = run_cuobjdump({"-ptx"}, fat_binary, folder);
  const std::size_t text = output.find("\n\n", output.find("Fatbin ptx code"));
  if (text == std::string::npos) throw InputError("cuobjdump gave no PTX");
  constexpr std::string_view field = "\nptxasOptions = ";
  std::string_view options;
  if (const std::size_t at = output.find(field); at < text) {
    options = std::string_view(output).substr(at + field.size());
  }
  return with_ptxas_options(options.substr(0, options.find('\n')), &output[text]);
}

std::string unpack_cubin(const std::string& fat_binary) {
  const HeldSignals held;
  const TemporaryFolder folder;
  run_cuobjdump({"-xelf", "all"}, fat_binary, folder);
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder.path())) {
    if (file.extension() != ".cubin") continue;
    std::string cubin = read_file(file);
    if (is_whole_cubin(cubin)) return cubin;
  }
  throw InputError("cuobjdump gave no whole cubin");
}

}  // namespace fatkernel
