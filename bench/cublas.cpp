#include "bench/cublas.hpp"

#include <map>
#include <memory>

#include <cublas_v2.h>
#include <fmt/core.h>

#include "harness/runtime/contexts.hpp"
#include "harness/runtime/driver.hpp"
#include "harness/runtime/handles.hpp"

namespace fatkernel::bench {
namespace {

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw CudaError(
      status == CUBLAS_STATUS_ALLOC_FAILED ? cudaErrorMemoryAllocation : cudaErrorUnknown,
      fmt::format("calling cuBLAS ({})", cublasGetStatusString(status)));
}

/// A handle belongs to the context that it was made in.
class Handle {
 public:
  cublasHandle_t on(void* stream) {
    CUcontext context = nullptr;
    FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
    auto& owner = by_context_[context];
    if (!owner) {
      cublasHandle_t handle = nullptr;
      check_cublas(cublasCreate(&handle));
      owner = {handle, [context](cublasHandle_t made) {
                 const ContextScope scope(context);
                 cublasDestroy(made);
               }};
    }
    check_cublas(cublasSetStream(owner.get(), static_cast<cudaStream_t>(stream)));
    return owner.get();
  }

 private:
  std::map<CUcontext, std::shared_ptr<cublasContext>> by_context_;
};

/// cuBLAS is column-major, and B A in that layout is A B in ours.
class GroupedSgemm {
 public:
  explicit GroupedSgemm(const std::vector<GemmShape>& shapes) {
    for (const GemmShape& shape : shapes) {
      m_.push_back(shape.m);
      n_.push_back(shape.n);
      k_.push_back(shape.k);
    }
  }

  void run(void* stream, std::span<float* const> operands) {
    const std::size_t count = m_.size();
    if (!addresses_) {  // The operands stay where they are for as long as the mix lives.
      std::vector<float*> by_role(operands.size());
      for (std::size_t i = 0; i < operands.size(); ++i)
        by_role[(i % 3 * count) + (i / 3)] = operands[i];
      addresses_ = detail::upload(std::as_bytes(std::span(by_role)));
    }
    auto* const* a = reinterpret_cast<float* const*>(addresses_.get());
    const std::vector<cublasOperation_t> as_is(count, CUBLAS_OP_N);
    const std::vector<float> ones(count, 1);
    const std::vector<float> zeros(count, 0);
    const std::vector<int> group_sizes(count, 1);
    check_cublas(cublasSgemmGroupedBatched(handle_.on(stream), as_is.data(), as_is.data(),
                                           n_.data(), m_.data(), k_.data(), ones.data(), a + count,
                                           n_.data(), a, k_.data(), zeros.data(), a + (2 * count),
                                           n_.data(), static_cast<int>(count), group_sizes.data()));
  }

 private:
  std::vector<int> m_, n_, k_;
  Handle handle_;
  DeviceMemory addresses_;
};

}  // namespace

LibraryCall cublas_sgemm(GemmShape shape) {
  return
      [shape, handle = std::make_shared<Handle>()](void* stream, std::span<float* const> operands) {
        const float one = 1;
        const float zero = 0;
        check_cublas(cublasSgemm(handle->on(stream), CUBLAS_OP_N, CUBLAS_OP_N, shape.n, shape.m,
                                 shape.k, &one, operands[1], shape.n, operands[0], shape.k, &zero,
                                 operands[2], shape.n));
      };
}

LibraryCall cublas_grouped_sgemm(const std::vector<GemmShape>& shapes) {
  return [call = std::make_shared<GroupedSgemm>(shapes)](
             void* stream, std::span<float* const> operands) { call->run(stream, operands); };
}

}  // namespace fatkernel::bench
