#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

/// The qualified names of the __global__ templates that preprocessed CUDA declares, sorted.
/// Anonymous namespaces are no part of a name.
std::vector<std::string> find_kernel_templates(std::string_view preprocessed);

}  // namespace fatkernel
