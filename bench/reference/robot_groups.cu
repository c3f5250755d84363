#include "bench/compile_bodies.cuh"
#include "kernels/workloads/dense.cuh"
#include "kernels/workloads/downsample.cuh"
#include "kernels/workloads/frame_difference.cuh"
#include "kernels/workloads/gradient.cuh"
#include "kernels/workloads/grid_pool.cuh"
#include "kernels/workloads/log_mel.cuh"
#include "kernels/workloads/spectrum.cuh"

namespace fatkernel::bench {

std::vector<CompiledGroup> robot_groups() {
  using namespace workloads;
  return {
      compile_group<Gradient, FrameDifference, GridPool, Spectrum, LogMel>(),
      compile_group<Dense, Downsample, Gradient, FrameDifference, GridPool, Spectrum, LogMel>()};
}

}  // namespace fatkernel::bench
