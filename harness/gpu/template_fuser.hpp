#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "harness/gpu/fuser.hpp"

namespace fatkernel {

/// The two compiled forms of a kernel.
struct KernelForms {
  const void* plain;
  const void* traced;
};

struct CompiledBody {
  std::string name;
  std::size_t argument_bytes;
  std::size_t static_shared_bytes;
  KernelForms alone;
};

/// One instantiation of the fat kernel. `compile_group` in compile_group.cuh makes it.
struct CompiledGroup {
  std::vector<CompiledBody> bodies;
  KernelForms fused;
};

/// A traced body is a BlockRecord pointer, and at this offset the body.
inline constexpr std::size_t traced_body_offset = 16;

/// Fuses kernels that are written as bodies, with the same code as <fatkernel/fat_kernel.cuh>. It
/// has only the groups that were compiled, and uses the cheapest one that holds the kernels.
class TemplateFuser : public Fuser {
 public:
  explicit TemplateFuser(std::vector<CompiledGroup> groups) : groups_(std::move(groups)) {}

  [[nodiscard]] FusionQuote quote(const std::set<std::string>& kernels) const override;
  [[nodiscard]] Enqueue alone(const BoundLaunch& task) const override;
  [[nodiscard]] Enqueue fused(std::span<const BoundLaunch> tasks, Dispatch dispatch) const override;

 private:
  [[nodiscard]] const CompiledGroup* cheapest_group(const std::set<std::string>& kernels) const;

  std::vector<CompiledGroup> groups_;
};

}  // namespace fatkernel
