// The splicer as a back end: what kernels with PTX cost alone and spliced, and their launches as
// data. It needs no GPU.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/ptx/facts.hpp"
#include "harness/ptx/footprint/footprints.hpp"
#include "harness/ptx/kernels.hpp"
#include "harness/store/disk_cache.hpp"

namespace fatkernel {

/// It assembles what it is asked for and keeps it, so one thread at a time may use it.
class PtxProgram : public Backend {
 public:
  /// Assembles the kernels as they are. Throws InputError, naming the module, if that fails
  /// for kernels that are not loaded already.
  PtxProgram(PtxKernels kernels, DeviceSpec device, DiskCache cache);
  PtxProgram(PtxProgram&&) noexcept;
  ~PtxProgram() override;

  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override;
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& kernels) const override;
  [[nodiscard]] bool overlaps_launches() const override;
  [[nodiscard]] bool coarsens() const override { return true; }
  [[nodiscard]] double assembling_seconds() const override;

  [[nodiscard]] const PtxKernels& kernels() const;
  [[nodiscard]] const ptx::KernelFacts& facts(const std::string& kernel) const;
  [[nodiscard]] ptx::FootprintFinder& footprints(const std::string& kernel) const;
  /// Of the kernel as the user wrote it.
  [[nodiscard]] KernelResources resources(const std::string& kernel) const;
  /// Why the kernel cannot be fused with anything, or else empty.
  [[nodiscard]] const std::string& refusal(const std::string& kernel) const;

  /// The user's module with its variables, and the forms of its kernels that run alone.
  [[nodiscard]] const Binary& home(ModuleId module) const;

  /// With no additions, it launches the user's own kernel.
  [[nodiscard]] LaunchImage alone(const KernelLaunch& task, Additions additions) const override;
  [[nodiscard]] LaunchImage fused(Launches tasks, const Fusion& fusion,
                                  Additions additions) const override;
  [[nodiscard]] LaunchImage fill(std::size_t count, std::size_t element_bytes,
                                 std::uint64_t bits) const override;
  [[nodiscard]] std::size_t most_in_parameters(Launches tasks, bool prefetch) const override;
  [[nodiscard]] bool fits_parameters(Launches tasks, const BlockChains& chains,
                                     bool prefetch) const override;
  [[nodiscard]] std::shared_ptr<const Footprint> footprint_of(
      const KernelLaunch& launch) const override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fatkernel
