#include "bench/robot.hpp"
#include "bench/study_tasks.hpp"
#include "bench/tasks.hpp"
#include "harness/runtime/compile_group.cuh"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/dot.cuh"
#include "kernels/workloads/saxpy.cuh"
#include "kernels/workloads/sgemm.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/triad.cuh"

namespace fatkernel::bench {

const Fuser& builtin_fuser() {
  using namespace workloads;
  // One group for each register budget, so that a fat kernel pays for the bodies that it runs and
  // not for the ones that merely exist.
  static const TemplateFuser fuser({
      compile_group<BiasAdd, Spin>(),
      compile_group<BiasAdd, Triad, Saxpy, Dot, Spin>(),
      compile_group<BiasAdd, Triad, SmallSgemm, Saxpy, Dot, Spin>(),
      compile_group<BiasAdd, Triad, LargeSgemm, SmallSgemm, Saxpy, Dot, Spin>(),
      light_robot_group(),
      robot_group(),
      view_group(),
      unfused_study_group(),
  });
  return fuser;
}

}  // namespace fatkernel::bench
