// Are the workloads good kernels? A comparison of strategies over slow kernels would mislead, so
// this times the SGEMM beside cuBLAS and the triad against the memory's bandwidth.
#include <memory>
#include <utility>

#include <cublas_v2.h>
#include <fmt/core.h>

#include "bench/experiment.hpp"
#include "harness/gpu/handles.hpp"

namespace fatkernel::bench {
namespace {

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw CudaError(
      status == CUBLAS_STATUS_ALLOC_FAILED ? cudaErrorMemoryAllocation : cudaErrorUnknown,
      fmt::format("calling cuBLAS ({})", cublasGetStatusString(status)));
}

/// Square, row-major and plain fp32: cuBLAS uses TF32 only when asked to.
LibraryCall cublas_sgemm(int size) {
  auto owner = std::make_shared<Owner<cublasHandle_t, cublasDestroy>>();
  return [size, owner](void* stream, std::span<float* const> operands) {
    cublasHandle_t handle = owner->get();
    if (handle == nullptr) {  // Made at the first, untimed call: building a mix needs no GPU.
      check_cublas(cublasCreate(&handle));
      owner->reset(handle);
    }
    const float one = 1;
    const float zero = 0;
    check_cublas(cublasSetStream(handle, static_cast<cudaStream_t>(stream)));
    // cuBLAS is column-major, and B A in that layout is A B in ours.
    check_cublas(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one, operands[1],
                             size, operands[0], size, &zero, operands[2], size));
  };
}

/// One task alone, with `amount` per second, in trillions, as the column `rate`.
Experiment rated(const char* variant, const std::string& name, const char* rate, double amount,
                 decltype(Experiment::build) build) {
  return {.prefix = "study/workloads",
          .suffix = "/" + name,
          .table = "workloads",
          .mix = name,
          .build = std::move(build),
          .strategies = {{variant, plan_serial}},
          .add_extras = [=](const Times& times, Row& row) {
            row.extras[rate] = amount / times.gpu_us.median / 1e6;
          }};
}

Experiment sgemm(int size, bool with_cublas) {
  return rated(with_cublas ? "cublas" : "built_in", fmt::format("sgemm{}", size), "tflop_per_s",
               2.0 * size * size * size, [=](MixBuilder& builder, const DeviceSpec&) {
                 builder.sgemm(Tile::large, size);
                 if (with_cublas) builder.mix.tasks.back().work = cublas_sgemm(size);
               });
}

}  // namespace

std::vector<Experiment> workloads_study() {
  constexpr std::size_t triad_size = std::size_t{320} << 20;
  return {sgemm(2048, false), sgemm(2048, true), sgemm(4096, false), sgemm(4096, true),
          rated("built_in", "triad320Mi", "tb_per_s", 3.0 * sizeof(float) * triad_size,
                [](MixBuilder& builder, const DeviceSpec&) { builder.triad(triad_size); })};
}

}  // namespace fatkernel::bench
