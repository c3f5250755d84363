// No other kernel may stand in this file: launching it would load the module.
#include "bench/study_tasks.hpp"
#include "harness/runtime/compile_group.cuh"
#include "kernels/workloads/iterate.cuh"

namespace fatkernel::bench {
namespace {

struct UnloadedIterate : workloads::Iterate {};

}  // namespace

const Fuser& unloaded_fuser() {
  static const TemplateFuser fuser({compile_unfused<UnloadedIterate>()});
  return fuser;
}

}  // namespace fatkernel::bench
