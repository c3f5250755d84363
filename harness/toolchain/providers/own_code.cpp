#include <algorithm>

#include "harness/ptx/excerpt.hpp"
#include "harness/toolchain/assembler.hpp"
#include "harness/toolchain/cubin.hpp"
#include "harness/toolchain/providers/provider.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"

namespace fatkernel {
namespace {

/// The letter of sm_90a or sm_100f, or else nothing.
std::string_view suffix_of(std::string_view target) {
  return target.substr(target.find_last_of("0123456789") + 1);
}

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

}  // namespace fatkernel
