#include "harness/toolchain/nvcc/nvcc_flags.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <sstream>

#include <fmt/core.h>

#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {
namespace {

struct NvccOption {
  enum class Use : std::uint8_t {
    passed,   ///< To nvcc, as it is.
    dropped,  ///< It concerns only linking, host code or warnings.
    define,
    undefine,
    include_folder,
    system_folder,
    include_file,
    host_compiler,
    host_options,
    architecture,
    code,  ///< -gencode and -code.
    registers,
    ptxas_options,
    relocatable,
  };
  Use use = Use::passed;
  std::string name{};  ///< The short spelling: "-I".
  std::string value{};
  std::size_t first = 0;  ///< Its place among the flags.
  std::size_t count = 1;  ///< 2 if the value is a flag of its own.
};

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
    const std::string name = flag.substr(0, flag.find_first_of("= "));
    throw refusal("fatkernel knows no such option of nvcc" +
                  did_you_mean(name, to_vector(std::views::keys(spellings()))));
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

/// Throws SourceError for an option that is unknown, lacks its value or changes what nvcc makes.
std::vector<NvccOption> read_nvcc_options(std::span<const std::string> flags) {
  std::vector<NvccOption> options;
  for (std::size_t next = 0; next < flags.size(); next += options.back().count) {
    options.push_back(read_option(flags, next));
  }
  return options;
}

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

[[noreturn]] void refuse(const NvccOption& option, std::string_view cause) {
  throw SourceError(
      SourceError::Part::flag, option.first,
      fmt::format("cannot use the flag \"{} {}\": {}", option.name, option.value, cause));
}

bool holds_only(std::string_view text, std::string_view besides_letters_and_digits) {
  return std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           besides_letters_and_digits.find(c) != std::string_view::npos;
  });
}

void require_plain(const NvccOption& option, std::string_view punctuation) {
  if (holds_only(option.value, punctuation)) return;
  refuse(option, fmt::format("its value may hold only letters, digits and \"{}\"", punctuation));
}

/// Splits a list as nvcc does: not within double quotes, and `\,` is a comma.
Words split(std::string_view list, std::string_view separators) {
  Words words(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list.substr(i).starts_with("\\,")) {
      words.back() += list[++i];
    } else if (!is_quoted && separators.find(list[i]) != std::string_view::npos) {
      words.emplace_back();
    } else {
      is_quoted = is_quoted != (list[i] == '"');
      words.back() += list[i];
    }
  }
  std::erase(words, "");
  return words;
}

/// A list of options may stand in quotes, as CMake writes it.
Words options_in(std::string list) {
  if (list.size() > 1 && list.starts_with('"') && list.ends_with('"')) {
    list = list.substr(1, list.size() - 2);
  }
  return split(list, ", ");
}

/// To nvcc -DA=1,B is two macros. Where a piece is no macro, as in -DA=f(1,2), the commas are text.
Words macros_in(std::string_view list) {
  const Words pieces = split(list, ",");
  const bool are_macros = std::ranges::all_of(pieces, [](const std::string& piece) {
    return std::isdigit(static_cast<unsigned char>(piece[0])) == 0 &&
           holds_only(piece.substr(0, piece.find('=')), "_");
  });
  return are_macros ? pieces : split(list, "");
}

bool exists_in(const fs::path& folder, const std::string& path) {
  std::error_code ignored;
  return fs::exists(folder / path, ignored);
}

Words paths_in(const std::string& list, const fs::path& folder) {
  return exists_in(folder, list) ? Words{list} : split(list, ",");
}

/// A value is joined to the option before it.
void add_ptxas_word(Words& all, const std::string& word) {
  if (word.starts_with('-') || all.empty()) {
    all.push_back(word.starts_with("-maxrregcount") ? fmt::format("-{}", word) : word);
  } else {
    all.back() += fmt::format("={}", word);
  }
}

void add_ptxas_options(Words& all, const NvccOption& option) {
  for (const std::string& word : options_in(option.value)) {
    const std::string name = word.substr(0, word.find('='));
    if (!holds_only(word, "-_=.+")) refuse(option, "it is not a list of options of ptxas");
    if (name == "-o" || name == "--output-file" || name == "-arch" || name == "--gpu-name") {
      refuse(option, "fatkernel chooses the assembler's output and architecture");
    }
    if (name == "-v" || name == "--verbose") continue;
    if (!word.starts_with('-') && all.empty()) {
      refuse(option, "it is not a list of options of ptxas");
    }
    add_ptxas_word(all, word);
  }
}

/// Whether code for this one real architecture compiles with CUDA 13 and runs on the GPU.
bool suits(std::string_view architecture, int compute_capability) {
  constexpr int oldest = 75;
  if (!architecture.starts_with("sm_")) return false;
  int number = 0;
  const char* end = architecture.data() + architecture.size();
  const std::string_view suffix(std::from_chars(architecture.data() + 3, end, number).ptr, end);
  if (number < oldest || number > compute_capability) return false;
  return suffix.empty() || (suffix == "a" && number == compute_capability) ||
         (suffix == "f" && number / 10 == compute_capability / 10);
}

std::string choose_architecture(const std::vector<NvccOption>& asked, int compute_capability) {
  if (asked.size() == 1 && asked[0].use == Use::architecture &&
      suits(asked[0].value, compute_capability)) {
    return asked[0].value;
  }
  for (const char suffix : {'a', 'f'}) {
    const std::string ending = fmt::format("_{}{}", compute_capability, suffix);
    for (const NvccOption& option : asked) {
      if (option.value.find(ending) != std::string::npos) return fmt::format("sm{}", ending);
    }
  }
  return fmt::format("sm_{}", compute_capability);
}

void add_preprocessor_option(NvccFlags& sorted, const NvccOption& option, const fs::path& folder) {
  Words& words = sorted.preprocessor;
  if (option.use == Use::define || option.use == Use::undefine) {
    for (const std::string& macro : macros_in(option.value)) words.push_back(option.name + macro);
  } else if (option.use == Use::host_options) {
    for (const std::string& word : options_in(option.value)) {
      if (word.starts_with('@')) refuse(option, "the flags in a file cannot be checked");
      words.push_back(word);
    }
  } else {
    for (const std::string& path : paths_in(option.value, folder)) {
      const bool is_folder = option.use != Use::include_file;
      // A file that is not here is looked for in the include folders.
      const bool is_here = is_folder || exists_in(folder, path) || path.starts_with('@');
      words.insert(words.end(), {option.name, is_here ? (folder / path).string() : path});
    }
  }
}

/// Whether its value is a list of another tool's options, as that of -Xptxas is.
bool forwards_options(std::string_view flag) {
  return flag.starts_with("-X") || flag.substr(0, flag.find('=')).ends_with("-options");
}

/// A string, or the name of a file that exists, may hold what looks like a flag.
bool is_text(const std::string& flag, const fs::path& folder) {
  if (flag.find('"') != std::string::npos) return true;
  const std::size_t value = flag.starts_with("-I")  ? 2
                            : flag.starts_with('-') ? flag.find('=') + 1
                                                    : 0;
  return exists_in(folder, flag.substr(value));
}

void require_one_flag_each(std::span<const std::string> flags, const fs::path& folder) {
  const auto is_flag = [](const std::string& word) {
    return word.size() > 1 && word[0] == '-' &&
           (word[1] == '-' || std::isalpha(static_cast<unsigned char>(word[1])) != 0);
  };
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const bool is_forwarded =
        i > 0 && forwards_options(flags[i - 1]) && flags[i - 1].find('=') == std::string::npos;
    if (is_forwarded || forwards_options(flags[i])) continue;
    const Words words = split(flags[i], " \t\n");
    if (std::ranges::count_if(words, is_flag) < 2 || is_text(flags[i], folder)) continue;
    throw SourceError(SourceError::Part::flag, i,
                      fmt::format("\"{}\" holds several flags; write one flag per item", flags[i]));
  }
}

}  // namespace

NvccFlags sort_flags(std::span<const std::string> flags, const fs::path& folder,
                     int compute_capability) {
  require_one_flag_each(flags, folder);
  NvccFlags sorted;
  std::vector<NvccOption> architectures;
  for (const NvccOption& option : read_nvcc_options(flags)) {
    switch (option.use) {
      case Use::dropped:
        break;
      case Use::passed:
      case Use::host_compiler:
        require_plain(option, option.use == Use::passed ? "-_+.," : "-_+./ ");
        sorted.nvcc.push_back(
            option.value.empty() ? option.name : fmt::format("{}={}", option.name, option.value));
        break;
      case Use::relocatable:
        sorted.nvcc.emplace_back("-rdc=true");
        break;
      case Use::architecture:
      case Use::code:
        architectures.push_back(option);
        break;
      case Use::registers:
        if (option.value.find_first_not_of("0123456789") != std::string::npos) {
          refuse(option, "its value must be a whole number");
        }
        sorted.ptxas.push_back(fmt::format("--maxrregcount={}", option.value));
        break;
      case Use::ptxas_options:
        add_ptxas_options(sorted.ptxas, option);
        break;
      default:
        add_preprocessor_option(sorted, option, folder);
    }
  }
  sorted.nvcc.push_back(
      fmt::format("-arch={}", choose_architecture(architectures, compute_capability)));
  return sorted;
}

Words ptxas_options_in(std::string_view dry_run) {
  constexpr std::string_view command = "#$ ptxas ";
  constexpr std::string_view left_out[] = {"-arch",
                                           "-m64",
                                           "-o",
                                           "-w",
                                           "--warning-as-error",
                                           "--generate-line-info",
                                           "-v",
                                           "--verbose",
                                           "-ewp",
                                           "--compile-only",
                                           "-split-compile",
                                           "--device-stack-protector"};
  const std::size_t start = dry_run.find(command);
  if (start == std::string_view::npos) return {};
  const std::string_view rest = dry_run.substr(start + command.size());
  Words options;
  for (const std::string& word : split(rest.substr(0, rest.find('\n')), " ")) {
    if (!word.starts_with('"')) add_ptxas_word(options, word);  // Files are in quotes.
  }
  std::erase_if(options, [&](std::string_view option) {
    return std::ranges::count(left_out, option.substr(0, option.find('='))) > 0;
  });
  return options;
}

Words rebase_flags(std::span<const std::string> flags, const fs::path& from, const fs::path& to) {
  const bool moves = fs::weakly_canonical(from) != fs::weakly_canonical(to);
  Words rebased;
  for (const NvccOption& option : read_nvcc_options(flags)) {
    const bool is_folder = option.use == Use::include_folder || option.use == Use::system_folder;
    const bool is_file =
        option.use == Use::include_file ||
        (option.use == Use::host_compiler && option.value.find('/') != std::string::npos);
    if (!moves || !(is_folder || is_file)) {
      const auto words = flags.subspan(option.first, option.count);
      rebased.insert(rebased.end(), words.begin(), words.end());
      continue;
    }
    for (const std::string& path : paths_in(option.value, from)) {
      const bool stays = path.starts_with('/') || (is_file && !exists_in(from, path));
      rebased.push_back(option.name);
      rebased.push_back(stays ? path : fs::relative(from / path, to).string());
    }
  }
  return rebased;
}

}  // namespace fatkernel
