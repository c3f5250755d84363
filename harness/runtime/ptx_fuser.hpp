#pragma once

#include <map>
#include <string>

#include "harness/runtime/fuser.hpp"
#include "harness/runtime/handles.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel {

/// Runs and fuses users' unmodified kernels on the current GPU. Each fuser loads the modules anew,
/// so it has variables of its own. The program must outlive it, and it must outlive its launches.
class PtxFuser : public Fuser {
 public:
  explicit PtxFuser(const PtxProgram& program) : program_(program) {}

  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override;
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& kernels) const override;
  [[nodiscard]] bool overlaps_launches() const override;
  [[nodiscard]] bool coarsens() const override { return program_.coarsens(); }
  [[nodiscard]] double assembling_seconds() const override { return program_.assembling_seconds(); }
  [[nodiscard]] Launch alone(const BoundLaunch& task, Prologue prologue) const override;
  [[nodiscard]] Launch fused(std::span<const BoundLaunch> tasks, const Step& step,
                             const Dependencies& order, Prologue prologue) const override;

  /// The device memory of a __device__ or __constant__ variable. Fat kernels take a copy of a
  /// constant, so set it before asking for any launch.
  [[nodiscard]] std::span<std::byte> variable(ModuleId module, const std::string& name) const;

 private:
  static void unload(cudaLibrary_t library);
  using Library = Owner<cudaLibrary_t, unload>;

  [[nodiscard]] cudaLibrary_t load(const Binary& binary) const;
  [[nodiscard]] Launch finish(LaunchImage image) const;

  const PtxProgram& program_;
  mutable std::map<const Binary*, Library> libraries_;
};

}  // namespace fatkernel
