// cuBLAS calls as tasks. Matrices are row-major and plain fp32: cuBLAS uses TF32 only when asked
// to. Making one needs no GPU; its handle is created at its first, untimed run.
#pragma once

#include <vector>

#include "bench/tasks.hpp"

namespace fatkernel::bench {

/// Its operands are A, B and C.
LibraryCall cublas_sgemm(GemmShape shape);

/// One call of cublasSgemmGroupedBatched. Its operands are A, B and C of each shape in turn.
LibraryCall cublas_grouped_sgemm(const std::vector<GemmShape>& shapes);

}  // namespace fatkernel::bench
