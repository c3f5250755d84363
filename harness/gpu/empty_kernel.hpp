#pragma once

#include <cuda_runtime_api.h>

namespace fatkernel {

/// A graph node's launch of one thread that does nothing. It runs on every supported GPU, whichever
/// ones this was built for.
cudaKernelNodeParams empty_kernel_node();

}  // namespace fatkernel
