// The recorder's own calls of the driver, which the program has loaded.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <cuda.h>

#include "harness/record/calls.hpp"

// cuda.h turns many names into those of their latest versions.
#define FATKERNEL_SPELLED(name) #name

/// Calls a function of the driver, and gives its CUresult.
#define FATKERNEL_ASK(name, ...)                                                         \
  [&] {                                                                                  \
    static auto* const entry_point = reinterpret_cast<decltype(&(name))>(                \
        fatkernel::recorder::find_in_driver(FATKERNEL_SPELLED(name)));                   \
    return entry_point != nullptr ? entry_point(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED; \
  }()

/// Likewise, but throws InputError if it fails.
#define FATKERNEL_DO(name, ...) \
  fatkernel::recorder::require(FATKERNEL_ASK(name, __VA_ARGS__), #name)

namespace fatkernel::recorder {

void* find_in_driver(const char* name);
void require(CUresult result, const char* call);

/// A launch takes a CUkernel in place of a CUfunction too.
CUfunction loaded_function(CUfunction function);

/// As the arguments lie in the kernel's parameters.
record::Bytes arguments_of(CUfunction function, void* const* each, void* const* extra);

/// Sets what is an attribute of the function, unless the launch has set it.
void add_function_attributes(CUfunction function, record::LaunchShape& shape);
void add_launch_attribute(const CUlaunchAttribute& attribute, record::LaunchShape& shape);

/// Throws InputError for a CUDA array.
record::CopyCall copy_of(const CUDA_MEMCPY3D& copy);

/// The stream must not be in a capture.
record::StreamKey key_of(CUstream stream);

class CudaGpu : public record::Gpu {
 public:
  explicit CudaGpu(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  std::pair<std::string, int> enter(void* context) override;
  void wait(const record::StreamKey* stream) override;
  void read(std::uintptr_t address, std::span<std::byte> into) override;
  std::optional<record::Mapping> find(std::uintptr_t address) override;
  std::shared_ptr<const record::KernelCode> code_of(void* function) override;

  /// `owner` is a CUmodule or a CUlibrary.
  void add_image(const void* owner, const void* image);
  void add_image_file(const void* owner, const char* path);
  void add_library_module(CUmodule module, CUlibrary library) { libraries_[module] = library; }
  void add_library_function(CUfunction function, CUkernel kernel) { kernels_[function] = kernel; }
  /// Unlike the others, any thread may call this at any time.
  void add_cubin(const std::string& cubin);
  /// Returns where its variables lay, as far as they were asked for.
  std::vector<AddressRange> remove_image(const void* owner);

  [[nodiscard]] bool works_in(CUcontext context) const { return context == context_; }
  [[nodiscard]] bool works_on(CUdevice device) const {
    return context_ == nullptr || device == device_;
  }
  void leave_context();

  /// With the thread, for a thread's own default stream.
  using Capture = std::pair<CUstream, std::thread::id>;
  std::set<Capture> captures;            ///< The streams in which one was begun.
  std::atomic<int> calls_under_way = 0;  ///< That queue work outside a stretch.

 private:
  struct Image {
    const void* wrapper = nullptr;  // Or else a copy.
    std::string bytes{};
    std::shared_ptr<record::ModuleCode> code{};
  };

  const void* owner_of(CUfunction given, CUmodule module);
  [[nodiscard]] std::vector<record::ModuleCode::Variable> variables_of(CUmodule module) const;

  double timeout_seconds_;
  CUcontext context_ = nullptr;
  CUdevice device_ = 0;
  CUstream stream_ = nullptr;
  CUevent event_ = nullptr;
  std::map<const void*, Image> images_;
  std::map<CUmodule, CUlibrary> libraries_;
  std::map<CUfunction, CUkernel> kernels_;
  mutable std::mutex names_mutex_;
  std::set<std::string> variable_names_;  // In all the cubins that were loaded.
  std::map<void*, std::shared_ptr<const record::KernelCode>> codes_;
};

}  // namespace fatkernel::recorder
