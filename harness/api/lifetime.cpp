#include "harness/api/lifetime.hpp"

#include <atomic>
#include <tuple>
#include <utility>

#include <fatkernel/detail/outside_capture.hpp>

#include "harness/runtime/driver.hpp"

namespace fatkernel {
namespace {

struct Holder {
  std::shared_ptr<const void> resources;
  Holder* next = nullptr;
};

/// A list that has no destructor, since CUDA may add to it while the program ends.
std::atomic<Holder*>& retired() {
  static std::atomic<Holder*> first = nullptr;
  return first;
}

void retire(void* address) {
  auto* const holder = static_cast<Holder*>(address);
  holder->next = retired().load();
  while (!retired().compare_exchange_weak(holder->next, holder)) {
  }
}

/// Unloading machine code may spoil the user's capture. Only one on a blocking stream can be seen.
bool is_capture_under_way() {
  CUstreamCaptureStatus status{};
  try {
    return FATKERNEL_DRIVER_TRY(cuStreamIsCapturing, CU_STREAM_LEGACY, &status) ==
           CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  } catch (const CudaError&) {
    return false;  // The program is ending.
  }
}

void free_retired() {
  if (retired().load() == nullptr || is_capture_under_way()) return;
  const detail::OutsideCapture guard;
  for (std::unique_ptr<Holder> holder(retired().exchange(nullptr)); holder;) {
    holder.reset(holder->next);
  }
}

}  // namespace

std::shared_ptr<CUgraph_st> bind_to_graph(Graph graph, std::shared_ptr<const void> resources) {
  free_retired();
  auto holder = std::make_unique<Holder>(std::move(resources));
  cudaUserObject_t object = nullptr;
  check(cudaUserObjectCreate(&object, holder.get(), retire, 1, cudaUserObjectNoDestructorSync),
        "creating a graph's resources");
  std::ignore = holder.release();
  const cudaError_t retained = cudaGraphRetainUserObject(graph.get(), object, 1, 0);
  cudaUserObjectRelease(object, 1);
  check(retained, "giving a graph its resources");
  return {graph.release(), [](cudaGraph_t finished) {
            cudaGraphDestroy(finished);
            free_retired();
          }};
}

}  // namespace fatkernel
