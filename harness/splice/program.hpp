// The half of the PTX fuser that needs no GPU: what users' kernels cost alone and spliced, and
// their launches as data. PtxFuser loads those, and `fatkernel export` writes them out.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/model/dependencies.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/fusion_costs.hpp"
#include "harness/model/plan.hpp"
#include "harness/model/prologue.hpp"
#include "harness/ptx/facts.hpp"
#include "harness/ptx/kernels.hpp"
#include "harness/toolchain/assembler.hpp"

namespace fatkernel {

/// A module's variables live in its home binary. A spliced binary has a stand-in for each that it
/// uses, which must be set once both are loaded.
struct VariableLink {
  ModuleId module = 0;
  std::string variable{};  ///< Its name in the home binary.
  std::string stand_in{};  ///< A __constant__ variable of the spliced one.
  /// If so the stand-in holds the variable's address, and otherwise a copy of its contents.
  bool by_address = false;
};

struct Binary {
  std::string ptx{};
  MachineCode code{};
  std::vector<VariableLink> links{};
};

/// A kernel launch, short of what is known only once it is on a GPU.
struct LaunchImage {
  const Binary* binary = nullptr;  ///< Owned by the program.
  std::string entry{};
  Extent grid{};
  Extent block{};
  std::size_t shared_bytes = 0;  ///< Dynamic.
  bool cooperative = false;
  bool may_pad = true;  ///< Not if the kernel would notice more dynamic shared memory.

  std::vector<std::byte> parameters{};
  std::vector<std::size_t> parameter_offsets{};  ///< Where in those each parameter starts.
  /// What a fat launch reads from device memory, which must be aligned to 128 bytes. Launches
  /// update the counters in it, and it needs no reset between them. Empty for a standalone kernel.
  std::vector<std::byte> table{};
  /// The places in `parameters` of 64-bit values to which the table's address must be added.
  std::vector<std::size_t> table_pointers{};
  /// Where each task's arguments start: in `table`, or in `parameters` if that is empty.
  std::vector<std::size_t> argument_offsets{};
  /// Where in `parameters` the Prologue stands, if the launch takes one.
  std::optional<std::size_t> prologue_offset{};
};

/// It assembles what it is asked for and keeps it, so one thread at a time may use it.
class PtxProgram : public FusionCosts {
 public:
  /// Assembles the kernels as they are. Throws InputError, naming the module, if that fails.
  PtxProgram(PtxKernels kernels, DeviceSpec device, DiskCache cache);
  ~PtxProgram() override;

  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override;
  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& kernels) const override;
  [[nodiscard]] bool overlaps_launches() const override;
  [[nodiscard]] bool coarsens() const override { return true; }
  /// As in Fuser.
  [[nodiscard]] double assembling_seconds() const;

  [[nodiscard]] const PtxKernels& kernels() const;
  [[nodiscard]] const ptx::KernelFacts& facts(const std::string& kernel) const;
  /// Of the kernel as the user wrote it.
  [[nodiscard]] KernelResources resources(const std::string& kernel) const;
  /// Why the kernel cannot be fused with anything, or else empty.
  [[nodiscard]] const std::string& refusal(const std::string& kernel) const;

  /// The user's module with its variables, and the forms of its kernels that run alone.
  [[nodiscard]] const Binary& home(ModuleId module) const;

  /// As in Fuser. With an empty prologue and no records, `alone` launches the user's own kernel.
  [[nodiscard]] LaunchImage alone(const BoundLaunch& task, Prologue prologue) const;
  [[nodiscard]] LaunchImage fused(std::span<const BoundLaunch> tasks, const Step& step,
                                  const Dependencies& order, Prologue prologue) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fatkernel
