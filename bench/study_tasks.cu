#include <cstddef>
#include <utility>

#include "bench/make_task.cuh"
#include "bench/study_tasks.hpp"
#include "harness/runtime/driver.hpp"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/hoard.cuh"
#include "kernels/workloads/iterate.cuh"
#include "kernels/workloads/scaled_sgemm.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/view_bias_add.cuh"

namespace fatkernel::bench {

using namespace workloads;

namespace {

using FreeHoard = Hoard<80>;
using CappedHoard = Hoard<32>;

__global__ void empty_spin(float* done) {
  Spin{done, 0}({threadIdx, blockIdx, blockDim, gridDim, nullptr});
}

}  // namespace

Task iterate_task(std::string name, unsigned rounds, Range in, Range out, unsigned threads) {
  const auto reference = [rounds](const ReadOperand& read, std::size_t i) {
    return Iterate::reference(read(0, i), rounds);
  };
  Task task = make_task(std::move(name), Iterate{nullptr, nullptr, out.size, rounds},
                        ceil_div(out.size, threads), 2.0 * rounds * out.size,
                        {input(offsetof(Iterate, in), in),
                         output(offsetof(Iterate, out), out, Access::write, rounds, reference)});
  std::get<KernelLaunch>(task.work).block = {threads};
  return task;
}

Task hoard_task(std::string name, bool caps_registers, std::chrono::nanoseconds duration, Range in,
                Range out) {
  const auto reference = [](const ReadOperand& read, std::size_t i) {
    return FreeHoard::reference(reader(read, 0), i);
  };
  Task task = make_task(
      std::move(name), FreeHoard{nullptr, nullptr, static_cast<std::uint64_t>(duration.count())},
      out.size / block_threads, 0,
      {input(offsetof(FreeHoard, in), in),
       output(offsetof(FreeHoard, out), out, Access::write, FreeHoard::values, reference)});
  if (caps_registers) std::get<KernelLaunch>(task.work).kernel = CappedHoard::name;
  task.demand.reset();  // Bytes and arithmetic say nothing of how long it waits.
  return task;
}

std::size_t hoard_inputs() { return FreeHoard::inputs; }

Task view_bias_add_task(std::string name, unsigned width, Range in, Range bias, Range out) {
  const auto reference = [](const ReadOperand& read, std::size_t i) {
    return BiasAdd::reference(read(0, i), read(1, i));
  };
  constexpr unsigned side = ViewBiasAdd::block_side;
  const auto height = static_cast<unsigned>(out.size / width);
  Task task =
      make_task(std::move(name), ViewBiasAdd{nullptr, nullptr, nullptr, width, height},
                ceil_div(width, side), BiasAdd::flops_per_element * out.size,
                {input(offsetof(ViewBiasAdd, in), in), input(offsetof(ViewBiasAdd, bias), bias),
                 output(offsetof(ViewBiasAdd, out), out, Access::write, 2, reference)});
  auto& launch = std::get<KernelLaunch>(task.work);
  launch.grid.y = static_cast<unsigned>(ceil_div(height, side));
  launch.block = {side, side};
  return task;
}

Task scaled_sgemm_task(std::string name, int size, Range a, Range b, Range alpha, Range c) {
  const auto reference = [size](const ReadOperand& read, std::size_t index) {
    return ScaledSgemm::reference(reader(read, 0), reader(read, 1), read(2, 0), size, index);
  };
  return make_task(
      std::move(name), ScaledSgemm{nullptr, nullptr, nullptr, nullptr, size},
      LargeSgemm::blocks(size, size), 2.0 * size * size * size,
      {input(offsetof(ScaledSgemm, a), a), input(offsetof(ScaledSgemm, b), b),
       input(offsetof(ScaledSgemm, alpha), alpha),
       output(offsetof(ScaledSgemm, c), c, Access::write, std::size_t{2} * size, reference)});
}

LibraryCall launch_by_chevrons() {
  return [](void* stream, std::span<float* const> operands) {
    empty_spin<<<1, block_threads, 0, static_cast<cudaStream_t>(stream)>>>(operands[0]);
    check(cudaGetLastError(), "launching a kernel");
  };
}

LibraryCall launch_by_driver() {
  return [kernel = cudaKernel_t()](void* stream, std::span<float* const> operands) mutable {
    if (kernel == nullptr) check(cudaGetKernel(&kernel, empty_spin), "finding a kernel");
    auto* const function = reinterpret_cast<CUfunction>(kernel);  // It serves in any context.
    float* done = operands[0];
    void* parameters[] = {static_cast<void*>(&done)};
    FATKERNEL_DRIVER_CALL(cuLaunchKernel, function, 1, 1, 1, block_threads, 1, 1, 0,
                          static_cast<CUstream>(stream), parameters, nullptr);
  };
}

}  // namespace fatkernel::bench
