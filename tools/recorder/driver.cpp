#include "tools/recorder/driver.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include "harness/record/images.hpp"
#include "harness/store/files.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::recorder {
namespace {

using record::Mapping;

/// Makes a context current, and lets this thread wait while another stream is being captured.
class InContext {
 public:
  explicit InContext(CUcontext context) {
    FATKERNEL_DO(cuCtxPushCurrent, context);
    FATKERNEL_ASK(cuThreadExchangeStreamCaptureMode, &mode_);
  }
  ~InContext() {
    CUcontext own = nullptr;
    FATKERNEL_ASK(cuThreadExchangeStreamCaptureMode, &mode_);
    FATKERNEL_ASK(cuCtxPopCurrent, &own);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

struct PointerFacts {
  unsigned type = 0;  // A CUmemorytype, or 0 for memory that CUDA does not know.
  unsigned is_managed = 0;
  int device = 0;
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
};

PointerFacts facts_of(std::uintptr_t address) {
  PointerFacts facts;
  std::array asked = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* answers[] = {&facts.type, &facts.is_managed, &facts.device, &facts.start, &facts.bytes};
  const CUresult result =
      FATKERNEL_ASK(cuPointerGetAttributes, asked.size(), asked.data(), answers, address);
  return result == CUDA_SUCCESS ? facts : PointerFacts();
}

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  FATKERNEL_DO(cuFuncGetAttribute, &value, attribute, function);
  return value;
}

/// The driver has not yet checked the address, and a bad one must not end the program.
void read_pageable(std::uintptr_t address, std::span<std::byte> into) {
  while (!into.empty()) {
    const iovec to{into.data(), into.size()}, from{std::bit_cast<void*>(address), into.size()};
    const ssize_t count = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    if (count < 0 && errno == EFAULT) throw InputError("copies from an address that is not valid");
    if (count <= 0) break;  // A sandbox may forbid the call.
    address += count;
    into = into.subspan(count);
  }
  std::copy_n(std::bit_cast<const std::byte*>(address), into.size(), into.data());
}

/// The only way to count a function's parameters is to ask for one too many.
template <class Visit>
void for_each_parameter(CUfunction function, Visit visit) {
  std::size_t offset = 0;
  std::size_t bytes = 0;
  for (std::size_t i = 0;
       FATKERNEL_ASK(cuFuncGetParamInfo, function, i, &offset, &bytes) == CUDA_SUCCESS; ++i) {
    visit(i, offset, bytes);
  }
}

}  // namespace

void* find_in_driver(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}

void require(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* cause = "an unknown error";
  FATKERNEL_ASK(cuGetErrorString, result, &cause);
  throw InputError(fmt::format("met a CUDA error: {} (in {})", cause, call));
}

CUfunction loaded_function(CUfunction function) {
  CUmodule module = nullptr;
  if (FATKERNEL_ASK(cuFuncGetModule, &module, function) == CUDA_SUCCESS) return function;
  CUfunction loaded = nullptr;
  FATKERNEL_DO(cuKernelGetFunction, &loaded, reinterpret_cast<CUkernel>(function));
  return loaded;
}

record::Bytes arguments_of(CUfunction function, void* const* each, void* const* extra) {
  const std::byte* packed = nullptr;
  std::size_t packed_bytes = 0;
  for (; extra != nullptr && extra[0] != nullptr; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) packed = static_cast<std::byte*>(extra[1]);
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
      packed_bytes = *static_cast<std::size_t*>(extra[1]);
  }
  record::Bytes arguments;
  for_each_parameter(function, [&](std::size_t i, std::size_t offset, std::size_t bytes) {
    arguments.resize(std::max(arguments.size(), offset + bytes));
    if (each != nullptr) std::memcpy(arguments.data() + offset, each[i], bytes);
  });
  if (each == nullptr && packed != nullptr)
    std::copy_n(packed, std::min(packed_bytes, arguments.size()), arguments.data());
  return arguments;
}

void add_function_attributes(CUfunction function, record::LaunchShape& shape) {
  if (shape.carve_out_pct < 0)
    shape.carve_out_pct =
        attribute_of(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  if (shape.cluster.volume() > 1) return;
  const auto required = [&](CUfunction_attribute attribute) {
    int blocks = 0;
    FATKERNEL_ASK(cuFuncGetAttribute, &blocks, attribute, function);
    return static_cast<unsigned>(std::max(blocks, 1));
  };
  shape.cluster = {required(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                   required(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                   required(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
}

void add_launch_attribute(const CUlaunchAttribute& attribute, record::LaunchShape& shape) {
  const CUlaunchAttributeValue& value = attribute.value;
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) shape.cooperative = value.cooperative != 0;
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_PRIORITY) shape.priority = value.priority;
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
    shape.carve_out_pct = static_cast<int>(value.sharedMemCarveout);
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    shape.cluster = {std::max(value.clusterDim.x, 1U), std::max(value.clusterDim.y, 1U),
                     std::max(value.clusterDim.z, 1U)};
  }
}

record::CopyCall copy_of(const CUDA_MEMCPY3D& copy) {
  const auto box = [&](CUmemorytype type, const void* host, CUdeviceptr device, std::size_t pitch,
                       std::size_t height, std::array<std::size_t, 3> start) {
    if (type == CU_MEMORYTYPE_ARRAY) throw InputError("copies a CUDA array, as for a texture");
    const std::size_t row = std::max(pitch, copy.WidthInBytes);
    const std::size_t layer = row * std::max(height, copy.Height);
    const std::uintptr_t base =
        type == CU_MEMORYTYPE_HOST ? reinterpret_cast<std::uintptr_t>(host) : device;
    return record::Box{base + start[0] + (start[1] * row) + (start[2] * layer), row, layer};
  };
  return {box(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcPitch, copy.srcHeight,
              {copy.srcXInBytes, copy.srcY, copy.srcZ}),
          box(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstPitch, copy.dstHeight,
              {copy.dstXInBytes, copy.dstY, copy.dstZ}),
          {copy.WidthInBytes, copy.Height, copy.Depth}};
}

record::StreamKey key_of(CUstream stream) {
  using enum record::StreamKey::Kind;
  unsigned long long id = 0;
  unsigned flags = 0;
  FATKERNEL_DO(cuStreamGetId, stream, &id);
  FATKERNEL_DO(cuStreamGetFlags, stream, &flags);
  if (stream == CU_STREAM_LEGACY) return {id, legacy, stream};
  return {id, (flags & CU_STREAM_NON_BLOCKING) != 0 ? non_blocking : blocking, stream};
}

std::pair<std::string, int> CudaGpu::enter(void* context) {
  // Other threads' work must be queued before the stretch's first wait. A call that is still under
  // way after a second has queued its work, and is waiting for that.
  for (const Stopwatch stopwatch; calls_under_way > 0 && stopwatch.seconds() < 1;)
    std::this_thread::yield();
  const InContext scope(static_cast<CUcontext>(context));
  if (context != context_) {
    context_ = static_cast<CUcontext>(context);
    codes_.clear();
    for (auto& [owner, image] : images_) image.code = nullptr;
    FATKERNEL_DO(cuCtxGetDevice, &device_);
    FATKERNEL_DO(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    FATKERNEL_DO(cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
  }
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  FATKERNEL_DO(cuDeviceGetName, name.data(), name.size(), device_);
  FATKERNEL_DO(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device_);
  FATKERNEL_DO(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device_);
  return {name.data(), (10 * major) + minor};
}

void CudaGpu::leave_context() {
  context_ = nullptr;
  captures.clear();
}

/// It polls, since a kernel may be waiting for the very thread that is held up here.
void CudaGpu::wait(const record::StreamKey* stream) {
  if (stream == nullptr && !captures.empty()) {
    throw InputError(
        "needs the GPU to be idle while a stream is being captured; record the graph's launch "
        "with --graph");
  }
  const InContext scope(context_);
  if (stream != nullptr) {
    FATKERNEL_DO(cuEventRecord, event_, static_cast<CUstream>(stream->handle));
  } else {
    FATKERNEL_DO(cuCtxRecordEvent, context_, event_);
  }
  const Stopwatch stopwatch;
  CUresult state = CUDA_ERROR_NOT_READY;
  while ((state = FATKERNEL_ASK(cuEventQuery, event_)) == CUDA_ERROR_NOT_READY) {
    if (stopwatch.seconds() > timeout_seconds_) {
      throw record::TimeoutError(fmt::format(
          "has work that did not end within {:g} s, and may be waiting for the host or for a later "
          "launch; if it is only slow, raise --timeout",
          timeout_seconds_));
    }
    if (stopwatch.seconds() > 1e-3) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  require(state, "the program's own work");
}

void CudaGpu::read(std::uintptr_t address, std::span<std::byte> into) {
  const InContext scope(context_);
  const PointerFacts facts = facts_of(address);
  if (facts.type == CU_MEMORYTYPE_DEVICE && facts.is_managed == 0 && facts.device != device_)
    throw InputError("uses several GPUs");
  if (facts.type == 0) {
    return read_pageable(address, into);
  }
  FATKERNEL_DO(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(into.data()), address, into.size(),
               stream_);
  FATKERNEL_DO(cuStreamSynchronize, stream_);
}

std::optional<Mapping> CudaGpu::find(std::uintptr_t address) {
  const PointerFacts facts = facts_of(address);
  const AddressRange range{facts.start, facts.start + facts.bytes};
  if (facts.type == 0 || !range.holds({address, address + 1})) return std::nullopt;
  if (facts.is_managed != 0) return Mapping{range, Mapping::Kind::managed};
  return Mapping{range,
                 facts.type == CU_MEMORYTYPE_HOST ? Mapping::Kind::pinned : Mapping::Kind::device};
}

void CudaGpu::add_image(const void* owner, const void* image) {
  Dl_info place{};
  const bool lasts = record::is_fat_binary_wrapper(image) && dladdr(image, &place) != 0;
  images_[owner] = lasts ? Image{image} : Image{nullptr, std::string(record::whole_image(image))};
}

void CudaGpu::add_image_file(const void* owner, const char* path) {
  images_[owner] = {nullptr, read_file(path)};
}

void CudaGpu::add_cubin(const std::string& cubin) {
  try {
    const std::vector<std::string> names = record::variables_in(cubin);
    const std::scoped_lock lock(names_mutex_);
    variable_names_.insert(names.begin(), names.end());
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a replay would show any lack.
  }
}

std::vector<AddressRange> CudaGpu::remove_image(const void* owner) {
  std::vector<AddressRange> ranges;
  const auto image = images_.extract(owner);
  std::erase_if(libraries_, [&](const auto& pair) { return pair.second == owner; });
  if (image.empty() || !image.mapped().code) return ranges;
  std::erase_if(codes_,
                [&](const auto& pair) { return pair.second->module == image.mapped().code; });
  for (const auto& variable : image.mapped().code->variables) ranges.push_back(variable.range);
  return ranges;
}

const void* CudaGpu::owner_of(CUfunction given, CUmodule module) {
  if (images_.contains(module)) return module;
  if (libraries_.contains(module)) return libraries_.at(module);
  const auto known = kernels_.find(given);
  CUlibrary library = nullptr;
  if (FATKERNEL_ASK(cuKernelGetLibrary, &library,
                    known != kernels_.end() ? known->second : reinterpret_cast<CUkernel>(given)) !=
          CUDA_SUCCESS ||
      !images_.contains(library)) {
    throw InputError(
        "launches a kernel whose code was not seen to be loaded, as with a CUDA runtime before 12");
  }
  return library;
}

std::vector<record::ModuleCode::Variable> CudaGpu::variables_of(CUmodule module) const {
  std::vector<record::ModuleCode::Variable> variables;
  std::unique_lock lock(names_mutex_);
  const std::set<std::string> names = variable_names_;
  lock.unlock();
  for (const std::string& name : names) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (FATKERNEL_ASK(cuModuleGetGlobal, &address, &bytes, module, name.c_str()) != CUDA_SUCCESS ||
        bytes == 0) {
      continue;
    }
    variables.push_back({name, {address, address + bytes}, facts_of(address).is_managed != 0});
  }
  return variables;
}

std::shared_ptr<const record::KernelCode> CudaGpu::code_of(void* function) {
  if (const auto known = codes_.find(function); known != codes_.end()) return known->second;
  CUfunction loaded = loaded_function(static_cast<CUfunction>(function));
  CUmodule module = nullptr;
  const char* symbol = nullptr;
  FATKERNEL_DO(cuFuncGetModule, &module, loaded);
  FATKERNEL_DO(cuFuncGetName, &symbol, loaded);
  const auto code = std::make_shared<record::KernelCode>();
  record::Kernel& kernel = code->kernel;
  kernel.entry = symbol;
  kernel.ptx_architecture = attribute_of(loaded, CU_FUNC_ATTRIBUTE_PTX_VERSION);
  kernel.binary_architecture = attribute_of(loaded, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
  for_each_parameter(loaded, [&](std::size_t /*number*/, std::size_t offset, std::size_t bytes) {
    kernel.parameter_offsets.push_back(offset);
    code->parameter_sizes.push_back(bytes);
    kernel.parameter_bytes = std::max(kernel.parameter_bytes, offset + bytes);
  });
  Image& image = images_.at(owner_of(static_cast<CUfunction>(function), module));
  if (!image.code) {
    image.code = std::make_shared<record::ModuleCode>(
        record::without_other_architectures(
            image.wrapper != nullptr ? record::whole_image(image.wrapper) : image.bytes,
            kernel.ptx_architecture, kernel.binary_architecture),
        variables_of(module));
  }
  code->module = image.code;
  return codes_[function] = code;
}

}  // namespace fatkernel::recorder
