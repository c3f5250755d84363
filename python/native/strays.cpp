#include "python/native/strays.hpp"

#include <tuple>

#include "harness/runtime/driver.hpp"
#include "harness/runtime/gate.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel::python {
namespace {

bool is_busy(cudaStream_t stream) {
  return FATKERNEL_DRIVER_TRY(cuStreamQuery, stream) == CUDA_ERROR_NOT_READY;
}

}  // namespace

void close_default_streams() {
  // It is a blocking stream, so CUDA rejects work on the legacy one meanwhile.
  check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed),
        "beginning a capture");
}

bool open_default_streams() {
  cudaGraph_t graph = nullptr;
  if (cudaStreamEndCapture(cudaStreamPerThread, &graph) != cudaSuccess) {
    std::ignore = cudaGetLastError();
    return true;
  }
  const bool was_used = !nodes_of(graph).empty();
  std::ignore = cudaGraphDestroy(graph);
  return was_used;
}

ContextHold::ContextHold(cudaStream_t stream, std::chrono::nanoseconds timeout) : stream_(stream) {
  if (!Gate().hold(stream, std::chrono::milliseconds(500), [] {})) return;
  void* flags = nullptr;
  check(cudaHostAlloc(&flags, sizeof(GateFlags), cudaHostAllocMapped), "allocating the gate");
  flags_.reset(static_cast<GateFlags*>(flags));
  flags_->open = 0;
  flags_->timed_out = 0;
  const Event opened = make_event(cudaEventDisableTiming);
  launch_gate(flags_.get(), timeout.count(), stream);
  record_event(opened, stream);
  CUcontext context = nullptr;
  FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
  FATKERNEL_DRIVER_CALL(cuCtxWaitEvent, context, opened.get());
}

bool ContextHold::release() {
  if (!flags_) return false;
  // The legacy stream is busy while any blocking stream is.
  const bool was_used = is_busy(CU_STREAM_LEGACY) || flags_->timed_out != 0;
  flags_->open = 1;
  check(cudaStreamSynchronize(stream_), "releasing the context");
  flags_.reset();
  return was_used;
}

bool has_uncaptured_work(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy) return false;
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status), "reading a capture");
  if (status != cudaStreamCaptureStatusNone) return false;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "relaxing a capture");
  const bool has_work = is_busy(stream);
  check(cudaThreadExchangeStreamCaptureMode(&mode), "restoring a capture's mode");
  return has_work;
}

}  // namespace fatkernel::python
