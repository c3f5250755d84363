#include "bench/compile_bodies.cuh"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/dense.cuh"
#include "kernels/workloads/dot.cuh"
#include "kernels/workloads/downsample.cuh"
#include "kernels/workloads/frame_difference.cuh"
#include "kernels/workloads/gradient.cuh"
#include "kernels/workloads/grid_pool.cuh"
#include "kernels/workloads/hoard.cuh"
#include "kernels/workloads/iterate.cuh"
#include "kernels/workloads/log_mel.cuh"
#include "kernels/workloads/saxpy.cuh"
#include "kernels/workloads/scaled_sgemm.cuh"
#include "kernels/workloads/sgemm.cuh"
#include "kernels/workloads/spectrum.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/triad.cuh"
#include "kernels/workloads/view_bias_add.cuh"

namespace fatkernel::bench {

const DeviceCode& builtin_code() {
  using namespace workloads;
  static WorkloadCode code = [] {
    std::vector<CompiledGroup> groups = vector_groups();
    for (CompiledGroup& group : robot_groups()) groups.push_back(std::move(group));
    return WorkloadCode(
        list_kernels<BiasAdd, Dense, Dot, Downsample, FrameDifference, Gradient, GridPool,
                     Hoard<32>, Hoard<80>, Iterate, LargeSgemm, LogMel, Saxpy, ScaledSgemm,
                     SmallSgemm, Spectrum, Spin, Triad, ViewBiasAdd>(),
        std::move(groups));
  }();
  return code.on_current_device();
}

}  // namespace fatkernel::bench
