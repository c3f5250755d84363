#include "harness/find/ptx_match.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/find/ptx_outline.hpp"
#include "harness/find/same_code.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

using Modules = std::vector<std::shared_ptr<const ptx::Module>>;

bool has_layout(const ptx::Function& entry, const LoadedKernel& kernel) {
  return entry.parameter_bytes() == kernel.parameter_bytes &&
         std::ranges::equal(entry.parameters, kernel.parameter_offsets, {}, &ptx::Variable::offset);
}

std::string find_ambiguity(const std::string& symbol, const Modules& modules) {
  if (modules.size() == 1) return "";
  const auto code_in = [&](const ptx::Module& module) {
    return ptx::canonical_text(module, *module.function(symbol));
  };
  const ptx::Module& first = *modules.front();
  const std::string code = code_in(first);
  for (const auto& other : std::span(modules).subspan(1)) {
    if (code_in(*other) == code) continue;
    if (other->target != first.target) {
      return fmt::format(
          "its name is ambiguous: it has one body for {} in {}, and another for {} in {}; build "
          "for only one of those targets",
          first.target, first.name, other->target, other->name);
    }
    return fmt::format(
        "its name is ambiguous: {} and {} hold different kernels of that name; rename one, or put "
        "it in an anonymous namespace",
        first.name, other->name);
  }
  return "";
}

FoundPtx choose(const std::string& symbol, const Modules& modules) {
  if (std::string ambiguity = find_ambiguity(symbol, modules); !ambiguity.empty()) {
    return {.trouble = std::move(ambiguity)};
  }
  for (const auto& module : modules) {
    if (module->is_debug) {
      return {.trouble = fmt::format("{} was compiled with -G; build without it", module->name)};
    }
    if (const std::string options = risky_ptxas_options(module->text); !options.empty()) {
      return {.trouble = fmt::format("{} was assembled with {}, so a fused copy might give other "
                                     "results; build without that",
                                     module->name, options)};
    }
  }
  return {modules.front()};
}

}  // namespace

PtxCandidate::PtxCandidate(std::string name, std::string target, std::function<std::string()> read)
    : name_(std::move(name)), target_(std::move(target)), read_(std::move(read)) {}

const FoundPtx& PtxCandidate::parsed() {
  if (parsed_.module || !parsed_.trouble.empty()) return parsed_;
  try {
    parsed_.module = std::make_shared<const ptx::Module>(ptx::parse(name_, read_()));
  } catch (const InputError& error) {
    parsed_.trouble = fmt::format(
        "PTX with its name cannot be read ({}); make that again with nvcc, or move the kernel to "
        "a file of its own",
        error.what());
  }
  return parsed_;
}

PtxMatch match_ptx(const LoadedKernel& kernel,
                   std::span<const std::shared_ptr<PtxCandidate>> candidates) {
  Modules matches;
  std::string other_target;
  std::string other_layout;
  for (const auto& candidate : candidates) {
    if (architecture_of(candidate->target()) != kernel.architecture) {
      other_target = fmt::format(
          "it was built from PTX for compute_{0}, but only PTX for {1} was found; build with "
          "-gencode arch=compute_{0},code=compute_{0} too",
          kernel.architecture, candidate->target());
      continue;
    }
    const FoundPtx& parsed = candidate->parsed();
    if (!parsed.module) return {parsed, true};
    const ptx::Function* const entry = parsed.module->function(kernel.symbol);
    if (entry == nullptr || !entry->is_entry || !entry->is_defined) continue;
    if (has_layout(*entry, kernel)) {
      matches.push_back(parsed.module);
    } else {
      other_layout = fmt::format(
          "the kernel of that name in {} takes other parameters; give the PTX of the very source "
          "that the program was built from",
          parsed.module->name);
    }
  }
  if (!matches.empty()) return {choose(kernel.symbol, matches), true};
  return {{.trouble = other_layout.empty() ? other_target : other_layout}, false};
}

}  // namespace fatkernel
