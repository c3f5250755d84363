#include "harness/toolchain/providers/ptx_outline.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/ptx/lexer.hpp"

namespace fatkernel {
namespace {

constexpr std::string_view options_heading = "/* ptxasOptions = ";

std::string read_target(ptx::Lexer lexer) {
  if (!lexer.take_if(".version")) lexer.fail("this is not PTX, which starts with .version");
  lexer.take();
  lexer.expect(".target");
  do {
    std::string word = lexer.take();
    if (word.starts_with("sm_") || word.starts_with("compute_")) {
      return word.replace(0, word.find('_'), "sm");
    }
  } while (lexer.take_if(","));
  lexer.fail("the .target names no architecture");
}

std::string first_token(std::string_view text) {
  try {
    return std::string(ptx::Lexer("", text).peek());
  } catch (const InputError&) {
    return "";  // The text began inside a comment or a string.
  }
}

std::string_view without_dashes(std::string_view option) {
  return option.substr(std::min(option.find_first_not_of('-'), option.size()));
}

bool leaves_code_alone(std::string_view option) {
  constexpr std::string_view idle[] = {"m=64",
                                       "m64",
                                       "O3",
                                       "opt-level=3",
                                       "fmad=true",
                                       "generate-line-info",
                                       "lineinfo",
                                       "verbose",
                                       "v",
                                       "disable-warnings",
                                       "w",
                                       "warning-as-error",
                                       "Werror",
                                       "warn-on-spills",
                                       "warn-spills",
                                       "warn-on-local-memory-usage",
                                       "warn-lmem-usage",
                                       "warn-on-double-precision-use",
                                       "warn-double-usage",
                                       "suppress-stack-size-warning"};
  option = without_dashes(option);
  return option.starts_with("arch=") || option == "O=3" || std::ranges::count(idle, option) > 0;
}

/// What these change is either no part of a kernel's results, or is written out by `pin_rounding`.
bool is_harmless(std::string_view option) {
  option = without_dashes(option);
  return option.starts_with("maxrregcount=") || option == "fmad=false" ||
         option == "compile-only" || option == "c";
}

}  // namespace

PtxOutline outline_of(std::string_view name, std::string_view text) {
  constexpr std::string_view entry = ".entry";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  PtxOutline outline{.target = read_target({name, text})};
  for (std::size_t at = 0; (at = text.find(entry, at)) != std::string_view::npos;) {
    at += entry.size();
    outline.kernels.push_back(first_token(text.substr(at)));
  }
  return outline;
}

int architecture_of(std::string_view target) {
  int number = 0;
  if (target.starts_with("sm_")) std::from_chars(target.begin() + 3, target.end(), number);
  return number;
}

std::string with_ptxas_options(std::string_view options, std::string_view text) {
  return fmt::format("{}{} */{}", options_heading, options, text);
}

std::string_view recorded_ptxas_options(std::string_view text) {
  if (!text.starts_with(options_heading)) return "";
  text.remove_prefix(options_heading.size());
  return text.substr(0, text.find("*/"));
}

std::vector<std::string> split_ptxas_options(std::string_view command) {
  std::istringstream words{std::string(command)};
  std::vector<std::string> options;
  for (std::string word; words >> word;) {
    if (word.starts_with('-') || options.empty()) {
      options.push_back(word);
    } else {
      options.back() += "=" + word;
    }
  }
  std::erase_if(options, leaves_code_alone);
  return options;
}

std::string risky_ptxas_options(std::vector<std::string> options) {
  std::erase_if(options, is_harmless);
  return fmt::format("{}", fmt::join(options, " "));
}

}  // namespace fatkernel
