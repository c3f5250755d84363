#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "harness/runtime/fuser.hpp"

namespace fatkernel {

/// The compiled forms of a kernel. The last two take a Prologue ahead of their parameter.
struct KernelForms {
  const void* plain;  ///< Null if the next will do.
  const void* with_prelude;
  const void* traced;
};

struct CompiledBody {
  std::string name;
  std::size_t argument_bytes;
  std::size_t static_shared_bytes;
  bool returns_before_barrier;
  bool uses_read_only_cache;
  KernelForms alone;
};

/// The fat kernels of one set of bodies. `compile_group` in compile_group.cuh makes it.
struct CompiledGroup {
  std::vector<CompiledBody> bodies;
  KernelForms grid{};  ///< All null if the bodies only run alone.
  KernelForms queue{};
};

/// How far a body stands behind its BlockRecord pointer, and a parameter behind its Prologue.
inline constexpr std::size_t wrapped_offset = 16;

/// Fuses kernels that are written as bodies, with the same code as the headers in <fatkernel/>. It
/// has only the groups that were compiled, and uses the cheapest one that holds the kernels.
class TemplateFuser : public Fuser {
 public:
  explicit TemplateFuser(std::vector<CompiledGroup> groups) : groups_(std::move(groups)) {}

  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override;
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& kernels) const override;
  [[nodiscard]] bool overlaps_launches() const override;
  [[nodiscard]] Launch alone(const BoundLaunch& task, Prologue prologue) const override;
  [[nodiscard]] Launch fused(std::span<const BoundLaunch> tasks, const Step& step,
                             const Dependencies& order, Prologue prologue) const override;

 private:
  [[nodiscard]] const CompiledBody& body_named(const std::string& kernel) const;
  [[nodiscard]] const CompiledGroup* cheapest_group(const std::set<std::string>& kernels) const;

  std::vector<CompiledGroup> groups_;
};

}  // namespace fatkernel
