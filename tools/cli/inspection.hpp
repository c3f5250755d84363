// What `fatkernel check` finds out about a mix, and its two reports. docs/commands.md has both.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/plan/task_analysis.hpp"

namespace fatkernel::cli {

/// A kernel as the user wrote it.
struct OwnKernel {
  KernelResources resources{};
  std::string refusal{};  ///< Why it cannot be fused with anything.
};

/// A kernel with one size of block and of shared memory.
struct InspectedKind {
  std::string kernel;
  KernelTraits traits;
  BlockResources alone;
  std::string refusal;  ///< Empty if it can be fused.
  std::size_t tasks = 0;
  /// Of the fat launch that leaves it the least occupancy, if it is in any.
  std::optional<BlockResources> fused{};
};

/// The fat launches that have the same kernels and resources.
struct FatGroup {
  std::set<std::string> kernels;
  BlockResources resources;
  Step first;
  std::size_t launches = 0;
  std::size_t tasks = 0;
};

struct Inspection {
  std::string device;
  Dependencies dependencies;
  std::vector<InspectedKind> kinds{};
  std::vector<KindId> kind_of{};  ///< For each task. It may be TaskFacts::not_a_kernel.
  std::vector<FatGroup> groups{};
  std::size_t launches = 0;  ///< Of kernels, under `fat`.
};

Inspection inspect(const Mix& mix, const DeviceSpec& device, const FusionCosts& costs,
                   const std::function<OwnKernel(const std::string& kernel)>& own_kernel);

/// For people: a line for each entry, kind and group, up to 200 of each.
std::string format_inspection(const MixFile& file, const Inspection& inspection);

/// With every task and edge.
std::string format_inspection_json(const MixFile& file, const Inspection& inspection);

}  // namespace fatkernel::cli
