#include "harness/report/export/portable_ptx.hpp"

#include <string_view>

#include "harness/ptx/contractions.hpp"
#include "harness/ptx/lexer.hpp"
#include "harness/ptx/ptx.hpp"

namespace fatkernel::exporting {
namespace {

/// ptxas contracts only when it optimises. The last value of an option counts.
bool contracts(std::span<const std::string> ptxas_options) {
  bool fmad = true;
  bool optimises = true;
  bool compiles_fastest = false;
  for (const std::string_view option : ptxas_options) {
    const std::string_view name = option.substr(0, option.find('='));
    if (name == "-g" || name == "--device-debug") return false;
    if (name == "--fmad" || name == "-fmad") {
      fmad = option.ends_with("true");
    } else if (name == "--Ofast-compile" || name == "-Ofc") {
      compiles_fastest = option.ends_with("max");
    } else if (name == "--opt-level" || name.starts_with("-O")) {
      optimises = !option.ends_with('0');
    }
  }
  return fmad && optimises && !compiles_fastest;
}

}  // namespace

std::string portable_ptx(const std::string& ptx, std::span<const std::string> ptxas_options) {
  if (contracts(ptxas_options)) return ptx;
  std::string rounded;
  std::size_t copied = 0;
  for (ptx::Lexer lexer("the exported PTX", ptx); !lexer.peek().empty();) {
    const std::size_t start = lexer.position();
    ptx::Statement instruction{.word = lexer.take()};
    while (instruction.word[0] != '.' && lexer.peek().starts_with('.')) {
      instruction.word += lexer.take();
    }
    if (!ptx::leaves_rounding_open(instruction)) continue;
    const std::size_t end = start + instruction.name().size();
    rounded.append(ptx, copied, end - copied).append(".rn");
    copied = end;
  }
  return rounded.append(ptx, copied);
}

}  // namespace fatkernel::exporting
