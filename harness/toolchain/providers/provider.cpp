#include "harness/toolchain/providers/provider.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/ptx/excerpt.hpp"
#include "harness/toolchain/assembler.hpp"
#include "harness/toolchain/cubin.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"
#include "harness/toolchain/providers/same_code.hpp"

namespace fatkernel {
namespace {

/// The letter of sm_90a or sm_100f, or else nothing.
std::string_view suffix_of(std::string_view target) {
  return target.substr(target.find_last_of("0123456789") + 1);
}

bool has_layout(const ptx::Function& entry, const LoadedKernel& kernel) {
  return entry.parameter_bytes() == kernel.parameter_bytes &&
         std::ranges::equal(entry.parameters, kernel.parameter_offsets, {}, &ptx::Variable::offset);
}

std::string find_ambiguity(const std::string& symbol, const FoundPtx& found,
                           const FoundPtx& other) {
  constexpr const char* remedy = "rename one, or put it in an anonymous namespace";
  const ptx::Module& first = *found.module;
  if (!other.module) {
    return fmt::format("{} has a kernel of that name, but of another, {}; or {}", first.name,
                       other.trouble, remedy);
  }
  if (ptx::is_same_kernel(first, *other.module, symbol) &&
      found.build->ptxas_options == other.build->ptxas_options) {
    return "";
  }
  if (other.module->target != first.target) {
    return fmt::format(
        "it has one body for {} in {}, and another for {} in {}; build for only one of those "
        "targets",
        first.target, first.name, other.module->target, other.module->name);
  }
  return fmt::format("{} and {} hold different kernels of that name; {}", first.name,
                     other.module->name, remedy);
}

class TextProvider : public PtxProvider {
 public:
  explicit TextProvider(std::span<const PtxText> texts) {
    for (const PtxText& text : texts) {
      const PtxOutline outline = outline_of(text.name, text.text);
      const auto candidate =
          std::make_shared<PtxCandidate>(text.name, outline.target, [&] { return text.text; });
      for (const std::string& kernel : outline.kernels) {
        all_[kernel].push_back(candidate);
        if (!text.is_embedded) by_hand_[kernel].push_back(candidate);
      }
    }
  }

  PtxCandidates candidates(const LoadedKernel& kernel, const OwnCode* own) override {
    return (own != nullptr ? all_ : by_hand_)[kernel.symbol];
  }

  [[nodiscard]] bool may_have(const LoadedKernel& kernel) const override {
    const auto found = all_.find(kernel.symbol);
    return found != all_.end() && !found->second.empty();
  }

 private:
  std::map<std::string, PtxCandidates> all_, by_hand_;  // By the kernels that they name.
};

class BinaryProvider : public PtxProvider {
 public:
  PtxCandidates candidates(const LoadedKernel& /*kernel*/, const OwnCode* own) override {
    if (own == nullptr) return {};
    PtxCandidates found;
    for (const DeviceImage& image : own->fat_binary().images) {
      if (!image.is_ptx || !own->may_come_from(image.target)) continue;
      if (!known_.contains(&image)) {
        known_[&image] = std::make_shared<PtxCandidate>(image.name, image.target,
                                                        [text = image.contents()] { return text; });
      }
      found.push_back(known_.at(&image));
    }
    return found;
  }

 private:
  std::map<const DeviceImage*, std::shared_ptr<PtxCandidate>> known_;
};

}  // namespace

OwnCode::OwnCode(const FatBinary& fat_binary, const LoadedKernel& kernel)
    : fat_binary_(fat_binary), kernel_(kernel), running_(cubin_for(kernel.binary_architecture)) {}

/// The driver prefers the most specific.
const DeviceImage* OwnCode::cubin_for(int architecture) const {
  const DeviceImage* best = nullptr;
  for (const DeviceImage& image : fat_binary_.images) {
    if (image.is_ptx || architecture_of(image.target) != architecture) continue;
    if (best == nullptr || suffix_of(best->target).empty() || image.target.ends_with('a')) {
      best = &image;
    }
  }
  return best;
}

const std::vector<std::string>& OwnCode::kernels() const {
  static const std::vector<std::string> none;
  if (running_ != nullptr) return running_->kernels();
  const std::vector<DeviceImage>& images = fat_binary_.images;
  const auto plain = std::ranges::find(images, false, &DeviceImage::is_packed);
  if (plain != images.end()) return plain->kernels();
  return images.empty() ? none : images.front().kernels();
}

bool OwnCode::may_come_from(const std::string& target) const {
  return architecture_of(target) == kernel_.architecture &&
         (running_ == nullptr || suffix_of(running_->target) == suffix_of(target));
}

std::vector<std::string> OwnCode::ptxas_options(const ptx::Module& module) const {
  const std::string_view recorded = recorded_ptxas_options(module.text);
  if (running_ == nullptr) return split_ptxas_options(recorded);
  const std::string command = ptxas_command_of(running_->contents());
  // A linked cubin's first command may be another file's.
  const bool trusts_cubin =
      !command.empty() && (recorded.empty() || !is_linked(running_->contents()));
  return split_ptxas_options(trusts_cubin ? command : recorded);
}

std::function<bool()> OwnCode::test_of(const ptx::Module& module, const DiskCache& cache) const {
  const DeviceImage* const cubin = running_ != nullptr ? running_ : cubin_for(kernel_.architecture);
  if (cubin == nullptr || !may_come_from(module.target)) return [] { return false; };
  const ptx::KernelFacts facts = ptx::examine(module, *module.function(kernel_.symbol));
  const std::string wanted = machine_code_of(cubin->contents(), facts);
  const Assembler assembler{architecture_of(cubin->target), ptxas_options(module), cache};
  return [&module, facts, wanted, assembler, linked = is_linked(cubin->contents())] {
    const auto gives_it = [&](const std::string& text) {
      const std::string made = linked ? assembler.assemble_separately(text, module.target)
                                      : assembler.assemble_whole(text, module.target).cubin;
      return !made.empty() && wanted == machine_code_of(made, facts);
    };
    const ptx::KernelFacts* const kernel = &facts;
    // The layout of variables and of shared memory may depend on the module's other kernels.
    return gives_it(ptx::print_excerpt(module, {&kernel, 1})) || gives_it(module.text);
  };
}

std::unique_ptr<PtxProvider> provide_texts(std::span<const PtxText> texts) {
  return std::make_unique<TextProvider>(texts);
}

std::unique_ptr<PtxProvider> provide_from_binaries() { return std::make_unique<BinaryProvider>(); }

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

PtxMatches match_ptx(const LoadedKernel& kernel,
                     std::span<const std::shared_ptr<PtxCandidate>> candidates) {
  std::vector<std::shared_ptr<const ptx::Module>> matches;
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
    if (!parsed.module) return {.trouble = parsed.trouble};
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
  return {matches, other_layout.empty() ? other_target : other_layout};
}

FoundPtx agree(const std::string& symbol, std::span<const FoundPtx> choices) {
  const auto found =
      std::ranges::find_if(choices, [](const FoundPtx& one) { return one.module != nullptr; });
  if (found == choices.end()) return choices.front();
  FoundPtx result = *found;
  for (const FoundPtx& other : choices) {
    if (std::string ambiguity = find_ambiguity(symbol, *found, other); !ambiguity.empty()) {
      return {.trouble = "its name is ambiguous: " + ambiguity};
    }
    result.build->is_reproducible = result.build->is_reproducible && other.build->is_reproducible;
  }
  return result;
}

}  // namespace fatkernel
