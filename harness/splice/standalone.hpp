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
                       std::span<const StandaloneKernel> kernels);

std::string standalone_name(const Function& function, Variant variant);

/// What a variant takes after the kernel's own parameters, if their values stand from `offset` on:
/// a Prologue and then the address of its BlockRecords.
std::vector<AddedParameter> standalone_parameters(Variant variant, std::size_t offset);

}  // namespace fatkernel::ptx
