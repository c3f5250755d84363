#include "tests/api/product.hpp"

#include <stdexcept>

#include <cublas_v2.h>

namespace fatkernel::test {
namespace {

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

}  // namespace

Product::Product(Memory& memory) : left(memory.device()), right(memory.device()) {
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle));
  cublas_ = {handle, cublasDestroy};

  // cuBLAS prepares itself at its first call, which is better not captured.
  Word* out = memory.device();
  memory.reset();
  queue(cudaStreamPerThread, out, nullptr);
  memory.reset();
}

Declaration Product::declare(cudaStream_t stream, Word* out, Word* workspace) const {
  Declaration declaration{.nodes = captured_nodes(stream, [&] { queue(stream, out, workspace); }),
                          .reads = {{left, array_bytes}, {right, array_bytes}},
                          .writes = {{out, array_bytes}}};
  if (workspace != nullptr) declaration.workspace = {{workspace, workspace_words * sizeof(Word)}};
  return declaration;
}

void Product::queue(cudaStream_t stream, Word* out, Word* workspace) const {
  constexpr int side = 32;
  static_assert(side * side == array_words);
  static constexpr float one = 1;
  static constexpr float zero = 0;
  cublasHandle_t handle = cublas_.get();
  check_cublas(cublasSetStream(handle, stream));  // This resets the workspace.
  if (workspace != nullptr) {
    check_cublas(cublasSetWorkspace(handle, workspace, workspace_words * sizeof(Word)));
  }
  check_cublas(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one,
                           reinterpret_cast<float*>(left), side, reinterpret_cast<float*>(right),
                           side, &zero, reinterpret_cast<float*>(out), side));
  check_cublas(cublasSetStream(handle, nullptr));  // The handle outlives the stream.
}

}  // namespace fatkernel::test
