// Lays out the parameters and tables that standalone forms and spliced entries read.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "harness/model/backend.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/splice/rewriting.hpp"

namespace fatkernel {

/// All but `binary`. Throws InputError if the task's arguments are not the kernel's size.
LaunchImage standalone_image(const ptx::KernelFacts& kernel, const KernelLaunch& task,
                             Prologue prologue, ptx::Variant variant);

struct SplicedKernel {
  const ptx::KernelFacts* facts;
  std::size_t body;
  std::size_t static_shared_bytes;
  std::size_t shared_alignment;
};
using SplicedKernels = std::map<std::string, SplicedKernel>;

/// Likewise, and with a block for each of the tasks' even if blocks are to stay.
/// If the table goes among the parameters, this gives `variant` its size.
LaunchImage spliced_image(const SplicedKernels& kernels, Launches tasks, const Fusion& fusion,
                          Prologue prologue, ptx::Variant& variant);

/// Likewise.
LaunchImage chain_image(const SplicedKernels& kernels, Launches tasks, const BlockChains& chains,
                        Prologue prologue, const DeviceSpec& device, ptx::Variant& variant);

/// As FusionCosts::fits_parameters.
bool chains_fit_parameters(Launches tasks, const BlockChains& chains, bool prefetch);
/// As FusionCosts::most_in_parameters.
std::size_t count_fitting_parameters(Launches tasks, bool prefetch);

}  // namespace fatkernel
