#include "blas.hpp"

#include <string>

namespace examples {
namespace {

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw fatkernel::CudaError(cudaErrorUnknown,
                             std::string("calling cuBLAS (") + cublasGetStatusString(status) + ")");
}

}  // namespace

cublasHandle_t open_cublas(Program& program, cudaStream_t stream) {
  cublasHandle_t cublas = nullptr;
  check_cublas(cublasCreate(&cublas));
  program.keep({cublas, cublasDestroy});
  check_cublas(cublasSetStream(cublas, stream));  // This resets the workspace, so it comes first.
  return cublas;
}

fatkernel::MemoryRange new_workspace(Program& program, std::size_t bytes) {
  void* data = nullptr;
  check(cudaMalloc(&data, bytes), "allocating cuBLAS's workspace");
  program.keep({data, cudaFree});
  return {data, bytes};
}

void use_workspace(cublasHandle_t cublas, fatkernel::MemoryRange workspace) {
  check_cublas(cublasSetWorkspace(cublas, const_cast<void*>(workspace.data), workspace.bytes));
}

void multiply(cublasHandle_t cublas, int rows, int side, const float* a, const float* b, float* c) {
  const float one = 1;
  const float zero = 0;
  // cuBLAS is column-major, and B A in that layout is A B in ours.
  check_cublas(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, side, rows, side, &one, b, side, a,
                           side, &zero, c, side));
}

}  // namespace examples
