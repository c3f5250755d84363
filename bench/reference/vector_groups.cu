#include "bench/compile_bodies.cuh"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/dot.cuh"
#include "kernels/workloads/saxpy.cuh"
#include "kernels/workloads/sgemm.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/triad.cuh"
#include "kernels/workloads/view_bias_add.cuh"

namespace fatkernel::bench {

std::vector<CompiledGroup> vector_groups() {
  using namespace workloads;
  return {compile_group<BiasAdd, Spin>(), compile_group<BiasAdd, Triad, Saxpy, Dot, Spin>(),
          compile_group<BiasAdd, Triad, SmallSgemm, Saxpy, Dot, Spin>(),
          compile_group<BiasAdd, Triad, LargeSgemm, SmallSgemm, Saxpy, Dot, Spin>(),
          compile_group<ViewBiasAdd>()};
}

}  // namespace fatkernel::bench
