#include "bench/compile_bodies.cuh"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/dot.cuh"
#include "kernels/workloads/saxpy.cuh"
#include "kernels/workloads/sgemm.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/triad.cuh"
#include "kernels/workloads/view_bias_add.cuh"

/// The untraced kernel fits in 32 registers, so the traced one must too, or it would lose
/// occupancy.
template <>
inline constexpr int fatkernel::detail::looping_max_registers<
    fatkernel::bench::Traced<fatkernel::workloads::BiasAdd>,
    fatkernel::bench::Traced<fatkernel::workloads::Spin>> = 32;

namespace fatkernel::bench {

std::vector<CompiledGroup> vector_groups() {
  using namespace workloads;
  return {compile_group<BiasAdd, Spin>(), compile_group<BiasAdd, Triad, Saxpy, Dot, Spin>(),
          compile_group<BiasAdd, Triad, SmallSgemm, Saxpy, Dot, Spin>(),
          compile_group<BiasAdd, Triad, LargeSgemm, SmallSgemm, Saxpy, Dot, Spin>(),
          compile_group<ViewBiasAdd>()};
}

}  // namespace fatkernel::bench
