// One thread that does nothing. It runs on every supported GPU, whichever ones this was built for.
#pragma once

#include <cuda_runtime_api.h>

namespace fatkernel {

void launch_empty(cudaStream_t stream);

/// The same launch, for a graph node.
cudaKernelNodeParams empty_kernel_node();

}  // namespace fatkernel
