#include "harness/runtime/contexts.hpp"

#include <algorithm>
#include <utility>

#include "harness/runtime/device.hpp"
#include "harness/runtime/driver.hpp"

namespace fatkernel {

ContextScope::ContextScope(CUcontext context) : is_pushed_(context != nullptr) {
  if (is_pushed_) FATKERNEL_DRIVER_CALL(cuCtxPushCurrent, context);
}

ContextScope::~ContextScope() {
  if (is_pushed_) FATKERNEL_DRIVER_CLEAN_UP(cuCtxPopCurrent, nullptr);
}

std::unique_ptr<PrivateContext> PrivateContext::create() {
  int ordinal = 0;
  CUdevice device = 0;
  check(cudaGetDevice(&ordinal), "finding the current GPU");
  FATKERNEL_DRIVER_CALL(cuDeviceGet, &device, ordinal);
  CUcontext handle = nullptr;
  if (FATKERNEL_DRIVER_TRY(cuCtxCreate, &handle, nullptr, 0, device) != CUDA_SUCCESS)
    return nullptr;
  auto context = std::make_unique<PrivateContext>();
  context->context_.reset(handle);
  context->stream_ = make_stream();
  FATKERNEL_DRIVER_CALL(cuCtxPopCurrent, nullptr);
  return context;
}

void PrivateContext::destroy(CUcontext context) {
  FATKERNEL_DRIVER_CLEAN_UP(cuCtxDestroy, context);
}

bool PrivateContext::reaches(const Buffer& buffer) const {
  if (buffer.borrowed == nullptr || buffer.size == 0 || buffer.space == Space::pageable)
    return true;
  const ContextScope scope(handle());
  const auto address = reinterpret_cast<CUdeviceptr>(buffer.borrowed);
  CUdeviceptr here = 0;
  return FATKERNEL_DRIVER_TRY(cuPointerGetAttribute, &here, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                              address) == CUDA_SUCCESS &&
         here == address;
}

std::span<const std::unique_ptr<PrivateContext>> ContextPool::take(std::size_t count,
                                                                   std::size_t spare_bytes) {
  while (contexts_.size() < count &&
         free_device_bytes() > spare_bytes + (((4 * contexts_.size()) + 1) * context_bytes)) {
    std::unique_ptr<PrivateContext> context = PrivateContext::create();
    if (!context) break;
    contexts_.push_back(std::move(context));
  }
  return std::span(contexts_).first(std::min(count, contexts_.size()));
}

}  // namespace fatkernel
