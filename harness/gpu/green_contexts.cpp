#include "harness/gpu/green_contexts.hpp"

#include <algorithm>

#include "harness/gpu/driver.hpp"
#include "harness/model/partitions.hpp"

namespace fatkernel {
namespace {

/// The device in its smallest parts. Only the parts of one split are sure to be disjoint.
struct Split {
  CUdevice device = 0;
  CUdevResource whole{};
  std::vector<CUdevResource> groups;
  CUdevResource leftover{};

  Split() {
    int ordinal = 0;
    check(cudaGetDevice(&ordinal), "finding the current device");
    FATKERNEL_DRIVER_CALL(cuDeviceGet, &device, ordinal);
    FATKERNEL_DRIVER_CALL(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM);
    unsigned count = whole.sm.smCount;
    groups.resize(count);
    FATKERNEL_DRIVER_CALL(cuDevSmResourceSplitByCount, groups.data(), &count, &whole, &leftover, 0,
                          std::max(whole.sm.minSmPartitionSize, 1U));
    groups.resize(count);
  }

  void describe(DeviceSpec& spec) const {
    spec.sm_count = whole.sm.smCount;
    spec.sm_groups = groups.size();
    spec.sms_per_group = groups.empty() ? 0 : groups.front().sm.smCount;
  }
};

}  // namespace

void describe_sm_groups(DeviceSpec& device) {
  try {
    Split().describe(device);
  } catch (const CudaError&) {
    device.sm_groups = 0;
  }
}

std::vector<GreenContext> GreenContext::split(std::span<const std::size_t> partition_sms) {
  if (partition_sms.empty()) return {};
  const Split parts;
  DeviceSpec device;
  parts.describe(device);
  std::vector<GreenContext> contexts;
  std::span<const CUdevResource> groups = parts.groups;
  for (const SmShare& share : share_out(partition_sms, device)) {
    std::vector<CUdevResource> own(groups.begin(), groups.begin() + share.groups);
    groups = groups.subspan(share.groups);
    if (share.leftover) own.push_back(parts.leftover);
    CUdevResourceDesc description = nullptr;
    FATKERNEL_DRIVER_CALL(cuDevResourceGenerateDesc, &description, own.data(), own.size());
    CUgreenCtx context = nullptr;
    FATKERNEL_DRIVER_CALL(cuGreenCtxCreate, &context, description, parts.device,
                          CU_GREEN_CTX_DEFAULT_STREAM);
    contexts.emplace_back().context_.reset(context);
  }
  return contexts;
}

std::size_t GreenContext::granted_sms() const {
  CUdevResource resource{};
  FATKERNEL_DRIVER_CALL(cuGreenCtxGetDevResource, context_.get(), &resource,
                        CU_DEV_RESOURCE_TYPE_SM);
  return resource.sm.smCount;
}

Stream GreenContext::make_stream() const {
  CUstream stream = nullptr;
  FATKERNEL_DRIVER_CALL(cuGreenCtxStreamCreate, &stream, context_.get(), CU_STREAM_NON_BLOCKING, 0);
  return Stream(stream);
}

void GreenContext::Destroy::operator()(CUgreenCtx_st* context) const {
  void* destroy = nullptr;  // Not as a driver call, which throws after a fault.
  cudaGetDriverEntryPointByVersion("cuGreenCtxDestroy", &destroy, CUDA_VERSION, cudaEnableDefault);
  if (destroy != nullptr) reinterpret_cast<decltype(&cuGreenCtxDestroy)>(destroy)(context);
}

}  // namespace fatkernel
