#include "library/private_context.hpp"

#include <algorithm>
#include <variant>

#include "harness/gpu/driver.hpp"

namespace fatkernel {
namespace {

/// Variables, textures, the device's heap and events belong to a context, and a kernel whose PTX is
/// not known may use any of those.
bool needs_own_context(const ImportedGraph& imported) {
  const GraphMix& graph = imported.graph;
  for (TaskId id = 0; id < graph.mix.tasks.size(); ++id) {
    if (id < graph.effects.size() && graph.effects[id].is_complete) continue;
    const KernelLaunch* launch = graph.mix.tasks[id].launch();
    if (launch == nullptr) return true;
    const ptx::KernelFacts& facts = imported.kernels.program->facts(launch->kernel);
    if (facts.uses_textures || !facts.externals.empty()) return true;
  }
  return false;
}

bool is_reachable(const Buffer& buffer) {
  if (buffer.size == 0 || buffer.space == Space::pageable) return true;
  const auto address = reinterpret_cast<CUdeviceptr>(buffer.borrowed);
  CUdeviceptr here = 0;
  return FATKERNEL_DRIVER_TRY(cuPointerGetAttribute, &here, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                              address) == CUDA_SUCCESS &&
         here == address;
}

}  // namespace

void DestroyContext::operator()(CUcontext context) const {
  void* destroy = nullptr;  // Not as a driver call, which throws after a fault.
  cudaGetDriverEntryPointByVersion("cuCtxDestroy", &destroy, CUDA_VERSION, cudaEnableDefault);
  if (destroy != nullptr) reinterpret_cast<decltype(&cuCtxDestroy)>(destroy)(context);
}

PrivateContext move_to_private_context(ImportedGraph& imported) {
  if (needs_own_context(imported)) return nullptr;
  check(cudaDeviceSynchronize(), "waiting for the work before the graph");
  int ordinal = 0;
  CUdevice device = 0;
  check(cudaGetDevice(&ordinal), "finding the current GPU");
  FATKERNEL_DRIVER_CALL(cuDeviceGet, &device, ordinal);
  CUcontext created = nullptr;
  if (FATKERNEL_DRIVER_TRY(cuCtxCreate, &created, nullptr, 0, device) != CUDA_SUCCESS)
    return nullptr;
  PrivateContext context(created);
  if (!std::ranges::all_of(imported.graph.mix.buffers, is_reachable)) return nullptr;
  // The program's functions stay in its context. Their PTX gives the same code in any.
  for (Task& task : imported.graph.mix.tasks) {
    if (auto* launch = std::get_if<KernelLaunch>(&task.work)) launch->as_given = nullptr;
  }
  imported.original = nullptr;
  return context;
}

}  // namespace fatkernel
