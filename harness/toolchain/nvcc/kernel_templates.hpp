#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

/// The __global__ templates that preprocessed CUDA declares, each as its qualified name with
/// arguments of the kinds that it takes: "ns::tile<float, 16>". They are sorted, and anonymous
/// namespaces are no part of a name.
std::vector<std::string> find_kernel_templates(std::string_view preprocessed);

}  // namespace fatkernel
