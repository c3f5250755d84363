// A user's module with further forms of its kernels, each to run alone. They stand in the module
// itself so that they share its variables.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "harness/splice/rewriting.hpp"

namespace fatkernel::ptx {

struct StandaloneKernel {
  const KernelFacts* facts;
  std::vector<Variant> variants{};
  int max_registers = 0;  ///< Of the variants, unless the kernel has bounds of its own.
};

/// The module's text for `target`, without the entries that nothing needs, and with the variants.
std::string print_home(const Module& module, const std::string& target,
                       std::span<const StandaloneKernel> kernels, bool keeps_variables);

std::string standalone_name(const Function& function, Variant variant);

/// What a variant takes after the kernel's own parameters.
struct StandaloneValues {
  PrologueValues prologue;
  BlockRecord* records;
  Prefetch prefetches[prefetches_per_task];
};

/// For StandaloneValues that stand at `offset`. The prefetches come last, unless the kernel's own
/// parameters leave no room for them.
std::vector<AddedParameter> standalone_parameters(const Function& entry, Variant variant,
                                                  std::size_t offset);
bool may_prefetch(const Function& entry, Variant variant);

}  // namespace fatkernel::ptx
