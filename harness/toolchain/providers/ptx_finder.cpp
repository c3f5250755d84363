// A name does not identify a kernel: two files may each have a static one, and PTX that was given
// may be stale. So the search first finds the fat binaries that the kernel may have been loaded
// from, and then takes only PTX that is theirs, or that assembles to their machine code.
#include "harness/toolchain/providers/ptx_finder.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/support/in_parallel.hpp"
#include "harness/toolchain/providers/fat_binary.hpp"
#include "harness/toolchain/providers/provider.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"
#include "harness/toolchain/providers/same_code.hpp"
#include "harness/toolchain/rounding.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view other_ways = "fatkernel_embed_ptx or GraphOptions::ptx_files";
constexpr std::string_view about_libraries =
    "Kernels of libraries such as cuBLAS have no PTX, and need no mending";

std::string describe_obstacle(const fs::path& binary, const InputError& error) {
  if (dynamic_cast<const NoCuobjdumpError*>(&error) != nullptr) {
    return fmt::format(
        "there is no cuobjdump to unpack the device code of {} with; put that on PATH, or build "
        "uncompressed code for this GPU and use {}. {}",
        binary.string(), other_ways, about_libraries);
  }
  if (binary.string().ends_with(" (deleted)")) {
    return fmt::format(
        "it may come from {}, which was replaced after it was loaded; start the program again",
        binary.string());
  }
  return fmt::format("it may come from {}, which cannot be searched ({})", binary.string(),
                     error.what());
}

class Finder {
 public:
  explicit Finder(const PtxPlaces& places) : places_(places) {}

  /// Threads may call it at once. They take turns, except while they wait for ptxas.
  FoundPtx find(const LoadedKernel& kernel) {
    if (kernel.source) return ptx_of_source(kernel);
    const std::scoped_lock turn(mutex_);
    FoundPtx found;
    if (places_.search_binaries || given_->may_have(kernel)) found = search(kernel);
    if (!found.module && found.trouble.empty()) found.trouble = places_.why_none;
    if (!found.module && found.trouble.empty()) {
      found.trouble =
          fmt::format("no PTX for it was found; give it with {}. {}", other_ways, about_libraries);
    }
    return found;
  }

 private:
  [[nodiscard]] FoundPtx ptx_of_source(const LoadedKernel& kernel) const {
    const JitSource& source = *kernel.source;
    const PtxCandidates own = {std::make_shared<PtxCandidate>(
        kernel.symbol + ".ptx", outline_of(kernel.symbol, source.ptx).target,
        [&] { return source.ptx; })};
    const PtxMatches matches = match_ptx(kernel, own);
    if (matches.modules.empty()) return {.trouble = matches.trouble};
    FoundPtx found = with_build(matches.modules.front(), kernel, source.ptxas_options, true);
    // A compiled model has hundreds of kernels, and one that stays unfused can still overlap.
    if (found.build) found.build->rounding_trials = 20;
    return found;
  }

  FoundPtx search(const LoadedKernel& kernel) {
    std::vector<FoundPtx> choices;
    std::string obstacle;
    const bool is_placed = !kernel.binary.empty();
    for (const fs::path& binary : is_placed ? std::vector{kernel.binary} : places_.binaries) {
      try {
        for (const OwnCode& own : owners_in(binary, kernel)) choices.push_back(ptx_of(own, kernel));
      } catch (const InputError& error) {
        obstacle = describe_obstacle(binary, error);
      }
    }
    if (choices.empty() && !is_placed) {
      FoundPtx given = ptx_of_loaded_module(kernel);
      if (given.module || !given.trouble.empty()) return given;
    }
    if (!obstacle.empty()) return {.trouble = obstacle};
    return choices.empty() ? FoundPtx() : agree(kernel.symbol, choices);
  }

  /// The fat binaries with the kernel's name and its module's other kernels.
  std::vector<OwnCode> owners_in(const fs::path& binary, const LoadedKernel& kernel) {
    if (!fat_binaries_.contains(binary)) {
      fat_binaries_.emplace(binary, read_fat_binaries(binary, places_.cache));
    }
    std::vector<OwnCode> with_name;
    std::vector<OwnCode> with_siblings;
    for (const FatBinary& fat_binary : fat_binaries_.at(binary)) {
      const OwnCode own(fat_binary, kernel);
      if (!std::ranges::binary_search(own.kernels(), kernel.symbol)) continue;
      with_name.push_back(own);
      if (kernel.siblings.empty() || own.kernels() == kernel.siblings) with_siblings.push_back(own);
    }
    return with_siblings.empty() && !kernel.binary.empty() ? with_name : with_siblings;
  }

  FoundPtx ptx_of(const OwnCode& own, const LoadedKernel& kernel) {
    const PtxMatches given = match_ptx(kernel, given_->candidates(kernel, &own));
    for (const auto& module : given.modules) {
      if (FoundPtx found = describe_build(module, own, kernel);
          found.module && is_made_from(own, *module)) {
        return found;
      }
    }
    const PtxMatches inside = match_ptx(kernel, inside_->candidates(kernel, &own));
    const auto is_given = [&](const std::shared_ptr<const ptx::Module>& module) {
      return std::ranges::any_of(given.modules, [&](const auto& other) {
        return ptx::is_same_kernel(*module, *other, kernel.symbol);
      });
    };
    std::vector<FoundPtx> choices;
    for (const auto& module : inside.modules) {
      if (!places_.search_binaries && !is_given(module)) continue;
      FoundPtx& found = choices.emplace_back(describe_build(module, own, kernel));
      if (found.module && own.running() != nullptr && needs_same_assembler(*module, kernel)) {
        found.build->is_reproducible = is_made_from(own, *module);
      }
    }
    if (!choices.empty()) return agree(kernel.symbol, choices);
    if (!given.modules.empty()) return describe_mismatch(given.modules.front(), own, kernel);
    // What is wrong with the user's own text is the better hint.
    if (!given.trouble.empty()) return {.trouble = given.trouble};
    if (!inside.trouble.empty()) return {.trouble = inside.trouble};
    return {.trouble = fmt::format(
                "{0} was built without PTX for it; build with -gencode arch=compute_{1},code="
                "compute_{1} too and without -rdc, or use fatkernel_embed_ptx",
                own.fat_binary().binary.string(), ptx_number(own, kernel))};
  }

  bool is_made_from(const OwnCode& own, const ptx::Module& module) {
    std::packaged_task<bool()> test(
        own.test_of(module, places_.cache));  // It keeps what it throws.
    mutex_.unlock();
    test();
    mutex_.lock();
    return test.get_future().get();
  }

  /// No binary has the kernel, so the program loaded it as it ran. Only its author can give its
  /// PTX.
  FoundPtx ptx_of_loaded_module(const LoadedKernel& kernel) {
    const PtxMatches given = match_ptx(kernel, given_->candidates(kernel, nullptr));
    std::vector<FoundPtx> choices;
    std::string trouble = given.trouble;
    for (const auto& module : given.modules) {
      const auto is_there = [&](const std::string& name) { return module->function(name); };
      if (std::ranges::all_of(kernel.siblings, is_there)) {
        const std::string_view options = recorded_ptxas_options(module->text);
        choices.push_back(with_build(module, kernel, split_ptxas_options(options), false));
      } else {
        trouble = fmt::format("{} has a kernel of that name, but is not the PTX of its module",
                              module->name);
      }
    }
    return choices.empty() ? FoundPtx{.trouble = trouble} : agree(kernel.symbol, choices);
  }

  [[nodiscard]] FoundPtx describe_build(const std::shared_ptr<const ptx::Module>& module,
                                        const OwnCode& own, const LoadedKernel& kernel) const {
    return with_build(module, kernel, own.ptxas_options(*module), own.running() != nullptr);
  }

  [[nodiscard]] FoundPtx with_build(const std::shared_ptr<const ptx::Module>& module,
                                    const LoadedKernel& kernel, std::vector<std::string> options,
                                    bool has_cubin) const {
    if (module->is_debug) {
      return {.trouble = fmt::format("{} was compiled with -G; build without it", module->name)};
    }
    if (const std::string risky = risky_ptxas_options(options); !risky.empty()) {
      return {.trouble = fmt::format("{} was assembled with {}, so a fused copy might give other "
                                     "results; build without that",
                                     module->name, risky)};
    }
    return {.module = module,
            .build = OriginalBuild{kernel.binary_architecture, std::move(options),
                                   has_cubin || places_.driver_is_toolkits}};
  }

  static bool needs_same_assembler(const ptx::Module& module, const LoadedKernel& kernel) {
    const ptx::KernelFacts facts = ptx::examine(module, *module.function(kernel.symbol));
    return facts.refusal.empty() && ptx::has_open_rounding(facts);
  }

  /// "90a"
  static std::string ptx_number(const OwnCode& own, const LoadedKernel& kernel) {
    const bool is_named =
        own.running() != nullptr && kernel.binary_architecture == kernel.architecture;
    return is_named ? own.running()->target.substr(3) : std::to_string(kernel.architecture);
  }

  [[nodiscard]] FoundPtx describe_mismatch(const std::shared_ptr<const ptx::Module>& module,
                                           const OwnCode& own, const LoadedKernel& kernel) const {
    if (FoundPtx found = describe_build(module, own, kernel); !found.module) return found;
    if (!own.may_come_from(module->target)) {
      return {.trouble = fmt::format("it was built for compute_{}, but {} is PTX for {}",
                                     ptx_number(own, kernel), module->name, module->target)};
    }
    return {.trouble = fmt::format(
                "{} does not give the machine code that {} has for it, so that PTX is stale, is "
                "another kernel's, or needs another toolkit than the one on PATH; code from -dlto "
                "cannot be checked",
                module->name, own.fat_binary().binary.string())};
  }

  const PtxPlaces& places_;
  std::mutex mutex_;
  std::unique_ptr<PtxProvider> given_ = provide_texts(places_.given);
  std::unique_ptr<PtxProvider> inside_ = provide_from_binaries();
  std::map<fs::path, std::vector<FatBinary>> fat_binaries_;
};

}  // namespace

std::vector<FoundPtx> find_ptx(std::span<const LoadedKernel> kernels, const PtxPlaces& places) {
  Finder finder(places);
  std::vector<FoundPtx> results(kernels.size());
  in_parallel(kernels.size(), [&](std::size_t i) { results[i] = finder.find(kernels[i]); });
  return results;
}

}  // namespace fatkernel
