#include "harness/toolchain/nvcc/nvcc_options.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <string_view>

#include <fmt/core.h>

#include "harness/toolchain/nvcc/nearest.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {
namespace {

using Use = NvccOption::Use;

/// Options are written "short|long", or once if both are the same, with "=" if they take a value.
constexpr std::pair<Use, std::string_view> accepted[] = {
    {Use::define, "D|define-macro="},
    {Use::undefine, "U|undefine-macro="},
    {Use::include_folder, "I|include-path="},
    {Use::system_folder, "isystem|system-include="},
    {Use::include_file, "include|pre-include="},
    {Use::host_compiler, "ccbin|compiler-bindir="},
    {Use::host_options, "Xcompiler|compiler-options="},
    {Use::architecture, "arch|gpu-architecture="},
    {Use::code, "code|gpu-code= gencode|generate-code="},
    {Use::registers, "maxrregcount="},
    {Use::ptxas_options, "Xptxas|ptxas-options="},
    {Use::relocatable, "dc|device-c"},
    {Use::passed,
     "std= O|optimize= G|device-debug lineinfo|generate-line-info dopt= Ofc|Ofast-compile= "
     "use_fast_math ftz= prec-div= prec-sqrt= fmad= extra-device-vectorization restrict "
     "expt-relaxed-constexpr extended-lambda expt-extended-lambda default-stream= "
     "rdc|relocatable-device-code= ewp|extensible-whole-program allow-unsupported-compiler "
     "ftemplate-depth= ftemplate-backtrace-limit= noeh|no-exceptions keep-device-functions "
     "nohdinitlist|no-host-device-initializer-list nohdmoveforward|no-host-device-move-forward "
     "jtd|jump-table-density= device-stack-protector= static-global-template-stub= "
     "device-entity-has-hidden-visibility= target-dir|target-directory= "
     "diag-suppress= diag-warn="},
    {Use::dropped,
     "c|compile ptx dw|device-w link shared x= m|machine= m64 g|debug pg|profile l|library= "
     "L|library-path= Xlinker|linker-options= Xnvlink|nvlink-options= Xarchive|archive-options= "
     "Xfatbin|fatbin-options= Xcudafe|cudafe-options= cudart= cudadevrt= nodlink|no-device-link "
     "arbin|archiver-binary= no-compress compress-mode= hls|host-linker-script= "
     "MD|generate-dependencies-with-compile MMD|generate-nonsystem-dependencies-with-compile "
     "MF|dependency-output= MT|dependency-target-name= MP|generate-dependency-targets "
     "forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts "
     "t|threads= split-compile= split-compile-extended= jobserver v|verbose keep keep-dir= "
     "save-temps objtemp|objdir-as-tempdir time= fdevice-time-trace= src-in-ptx|source-in-ptx "
     "res-usage|resource-usage opt-info|optimization-info= frandom-seed= use-local-env "
     "w|disable-warnings Werror= Wreorder Wdefault-stream-launch Wmissing-launch-bounds "
     "Wext-lambda-captures-this Wno-deprecated-declarations Wno-deprecated-gpu-targets "
     "diag-error= err-no|display-error-number no-err-no|no-display-error-number "
     "brief-diag|brief-diagnostics="},
};

constexpr std::pair<std::string_view, std::string_view> refused[] = {
    {"it changes what nvcc makes, and fatkernel needs the PTX of every kernel; leave it out",
     "o|output-file= odir|output-directory= cuda cubin fatbin optix-ir ltoir E|preprocess "
     "M|generate-dependencies MM|generate-nonsystem-dependencies dlink|device-link lib run "
     "run-args= dlto|dlink-time-opt lto gen-opt-lto r|relocatable-link e|entries= dryrun "
     "fdevice-syntax-only clean|clean-targets h|help V|version code-ls|list-gpu-code "
     "arch-ls|list-gpu-arch"},
    {"the flags in a file cannot be checked; list them here instead", "optf|options-file="},
};

struct Spelling {
  Use use = Use::dropped;
  std::string name{};
  bool takes_value = false;
  std::string_view refusal{};
};
using Spellings = std::map<std::string, Spelling>;

void add_spellings(Spellings& all, std::string_view list, Spelling spelling) {
  std::istringstream words{std::string(list)};
  for (std::string word; words >> word;) {
    spelling.takes_value = word.ends_with('=');
    if (spelling.takes_value) word.pop_back();
    const std::size_t bar = word.find('|');
    spelling.name = fmt::format("-{}", word.substr(0, bar));
    all[spelling.name] = spelling;
    all[fmt::format("--{}", bar == std::string::npos ? word : word.substr(bar + 1))] = spelling;
  }
}

const Spellings& spellings() {
  static const Spellings all = [] {
    Spellings made;
    for (const auto& [use, list] : accepted) add_spellings(made, list, {.use = use});
    for (const auto& [reason, list] : refused) add_spellings(made, list, {.refusal = reason});
    return made;
  }();
  return all;
}

struct Recognised {
  Spelling spelling;
  std::optional<std::string> value{};
};

bool is_library(std::string_view flag) {
  return flag.ends_with(".o") || flag.ends_with(".a") || flag.ends_with(".so") ||
         flag.find(".so.") != std::string_view::npos;
}

std::string suggestion(const std::string& name) {
  std::vector<std::string> known;
  for (const auto& entry : spellings()) known.push_back(entry.first);
  return did_you_mean(name, known);
}

std::optional<Recognised> recognise(const std::string& flag) {
  const std::size_t end = flag.find_first_of("= ");
  const std::string name = flag.substr(0, end);
  if (const auto found = spellings().find(name); found != spellings().end()) {
    if (end == std::string::npos) return Recognised{found->second};
    if (!found->second.takes_value) return std::nullopt;
    return Recognised{found->second, flag.substr(end + 1)};
  }
  for (const std::string prefix : {"-D", "-U", "-I", "-isystem", "-L", "-O"}) {
    if (flag.starts_with(prefix)) {
      return Recognised{spellings().at(prefix), flag.substr(prefix.size())};
    }
  }
  const bool counts_threads =
      flag.starts_with("-t") && flag.find_first_not_of("0123456789", 2) == std::string::npos;
  if (flag.starts_with("-l") || flag.starts_with("-W") || counts_threads || is_library(flag)) {
    return Recognised{{.use = Use::dropped}};
  }
  // As nvcc does in builds by CMake. The host compiler refuses what it does not know.
  if (flag.starts_with("-f") || flag.starts_with("-m") || flag == "-pthread") {
    return Recognised{spellings().at("-Xcompiler"), flag};
  }
  return std::nullopt;
}

NvccOption read_option(std::span<const std::string> flags, std::size_t first) {
  const std::string& flag = flags[first];
  const auto refusal = [&](std::string_view cause) {
    return SourceError(SourceError::Part::flag, first,
                       fmt::format("cannot use the flag \"{}\": {}", flag, cause));
  };
  const std::optional<Recognised> found = recognise(flag);
  if (!found && !flag.starts_with('-')) throw refusal("it is not an option; is it a source?");
  if (!found) {
    throw refusal(fmt::format("fatkernel knows no such option of nvcc{}",
                              suggestion(flag.substr(0, flag.find_first_of("= ")))));
  }
  const Spelling& spelling = found->spelling;
  if (!spelling.refusal.empty()) throw refusal(spelling.refusal);
  NvccOption option{spelling.use, spelling.name, found->value.value_or(""), first};
  if (spelling.takes_value && !found->value && first + 1 < flags.size()) {
    option.value = flags[first + 1];
    option.count = 2;
  }
  if (spelling.takes_value && option.value.empty()) throw refusal("it needs a value");
  if (option.value.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos) {
    throw refusal("its value holds a line break or a null character");
  }
  return option;
}

}  // namespace

std::vector<NvccOption> read_nvcc_options(std::span<const std::string> flags) {
  std::vector<NvccOption> options;
  for (std::size_t next = 0; next < flags.size(); next += options.back().count) {
    options.push_back(read_option(flags, next));
  }
  return options;
}

}  // namespace fatkernel
