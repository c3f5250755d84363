// Apart from builtin_fuser.cu, so that the two compile side by side.
#include "bench/robot.hpp"
#include "harness/runtime/compile_group.cuh"
#include "kernels/workloads/dense.cuh"
#include "kernels/workloads/downsample.cuh"
#include "kernels/workloads/frame_difference.cuh"
#include "kernels/workloads/gradient.cuh"
#include "kernels/workloads/grid_pool.cuh"
#include "kernels/workloads/log_mel.cuh"
#include "kernels/workloads/spectrum.cuh"

namespace fatkernel::bench {

using namespace workloads;

CompiledGroup light_robot_group() {
  return compile_group<Gradient, FrameDifference, GridPool, Spectrum, LogMel>();
}

CompiledGroup robot_group() {
  return compile_group<Dense, Downsample, Gradient, FrameDifference, GridPool, Spectrum, LogMel>();
}

}  // namespace fatkernel::bench
