#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "harness/gpu/fuser.hpp"

namespace fatkernel {

/// The two compiled forms of a kernel.
struct KernelForms {
  const void* plain = nullptr;
  const void* traced = nullptr;
};

struct CompiledBody {
  std::string name;
  std::size_t argument_bytes;
  std::size_t static_shared_bytes;
  bool returns_before_barrier;
  bool uses_read_only_cache;
  const void* ordinary;     ///< Takes the body.
  KernelForms overlapping;  ///< Take an Overlap and, at `wrapped_body_offset`, the body.
};

/// The fat kernels of one set of bodies. `compile_group` in compile_group.cuh makes it.
struct CompiledGroup {
  std::vector<CompiledBody> bodies;
  KernelForms grid;
  KernelForms queue;
  KernelForms clusters;  ///< Null for bodies too hungry to make good use of them.
};

/// A wrapped body stands this far behind what was added to it: a BlockRecord pointer or an Overlap.
inline constexpr std::size_t wrapped_body_offset = 16;

/// Fuses kernels that are written as bodies, with the same code as the headers in <fatkernel/>. It
/// has only the groups that were compiled, and uses the cheapest one that holds the kernels.
class TemplateFuser : public Fuser {
 public:
  explicit TemplateFuser(std::vector<CompiledGroup> groups) : groups_(std::move(groups)) {}

  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override;
  [[nodiscard]] FusionQuote quote(const std::set<std::string>& kernels) const override;
  [[nodiscard]] bool overlaps_launches() const override;
  [[nodiscard]] Launch alone(const BoundLaunch& task, Overlap overlap) const override;
  [[nodiscard]] Launch fused(std::span<const BoundLaunch> tasks, const Step& step,
                             const Dependencies& order, Overlap overlap) const override;

 private:
  [[nodiscard]] const CompiledBody& body_named(const std::string& kernel) const;
  [[nodiscard]] const CompiledGroup* cheapest_group(const std::set<std::string>& kernels) const;

  std::vector<CompiledGroup> groups_;
};

}  // namespace fatkernel
