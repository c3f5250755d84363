#include "harness/runtime/green_contexts.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "harness/model/partitions.hpp"
#include "harness/runtime/driver.hpp"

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

/// Some of a Split's parts.
struct Place {
  std::size_t first_group;
  std::size_t groups;
  bool leftover;

  bool operator==(const Place&) const = default;
};

void destroy_green_context(CUgreenCtx context) {
  FATKERNEL_DRIVER_CLEAN_UP(cuGreenCtxDestroy, context);
}

/// A device's latest contexts, which the plans that ask for the same SMs share. Driver 580 loses
/// 4 MiB of GPU memory with each that is destroyed.
class Pool {
 public:
  std::shared_ptr<CUgreenCtx_st> take(const Place& place) {
    constexpr std::size_t most_kept = 16;
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(kept_, place, &Kept::place);
    const Kept taken = found != kept_.end() ? *found : Kept{place, OwnedContext(create(place))};
    if (found != kept_.end()) kept_.erase(found);
    kept_.push_front(taken);
    if (kept_.size() > most_kept) kept_.pop_back();
    return taken.context;
  }

  const Split parts;

 private:
  [[nodiscard]] CUgreenCtx create(const Place& place) const {
    const auto groups = std::span(parts.groups).subspan(place.first_group, place.groups);
    std::vector<CUdevResource> own(groups.begin(), groups.end());
    if (place.leftover) own.push_back(parts.leftover);
    CUdevResourceDesc description = nullptr;
    FATKERNEL_DRIVER_CALL(cuDevResourceGenerateDesc, &description, own.data(), own.size());
    CUgreenCtx context = nullptr;
    FATKERNEL_DRIVER_CALL(cuGreenCtxCreate, &context, description, parts.device,
                          CU_GREEN_CTX_DEFAULT_STREAM);
    return context;
  }

  using OwnedContext = Owner<CUgreenCtx, destroy_green_context>;
  struct Kept {
    Place place;
    std::shared_ptr<CUgreenCtx_st> context;
  };
  std::mutex mutex_;
  std::deque<Kept> kept_;  // The latest first.
};

class Pools {
 public:
  static Pools& instance() {
    static auto* const pools = new Pools;  // Never destroyed, since CUDA may be gone by then.
    return *pools;
  }

  std::shared_ptr<Pool> of_current_device() {
    int ordinal = 0;
    check(cudaGetDevice(&ordinal), "finding the current device");
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Pool>& pool = by_device_[ordinal];
    if (!pool) pool = std::make_shared<Pool>();
    return pool;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    by_device_.clear();
  }

 private:
  std::mutex mutex_;
  std::map<int, std::shared_ptr<Pool>> by_device_;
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
  const std::shared_ptr<Pool> pool = Pools::instance().of_current_device();
  DeviceSpec device;
  pool->parts.describe(device);
  std::vector<GreenContext> contexts;
  std::size_t first_group = 0;
  for (const SmShare& share : share_out(partition_sms, device)) {
    const Place place{first_group, share.groups, share.leftover};
    first_group += share.groups;
    contexts.emplace_back().context_ = pool->take(place);
  }
  return contexts;
}

GreenContext::Scope::~Scope() { Pools::instance().clear(); }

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

}  // namespace fatkernel
