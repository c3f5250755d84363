// The recorder inside the program: CUPTI tells it of the driver's calls, and it tells a Session.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <cupti.h>

#include "harness/record/session.hpp"
#include "tools/recorder/driver.hpp"
#include "tools/recorder/graphs.hpp"

namespace fatkernel::recorder {

class Recorder;

/// One call of the driver, as it starts or as it returns.
struct DriverCall {
  const void* parameters;
  CUcontext context;
  bool has_returned;
  bool succeeded;
  bool has_own_default_stream;  ///< The program was built with --default-stream per-thread.

  /// With the default stream spelled out.
  [[nodiscard]] CUstream stream(CUstream given) const {
    if (given != nullptr) return given;
    return has_own_default_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
};

struct Handler {
  const char* function;  ///< As CUPTI names it, short of _ptsz or _ptds.
  record::Session::Interest interest;
  std::function<void(Recorder&, const DriverCall&)> handle;
};

/// For each function of the driver that matters.
std::vector<Handler> make_handlers();

class Recorder {
 public:
  /// Null in a process that `fatkernel record` did not ask for, or in which CUDA cannot run. It is
  /// never destroyed, since other threads may still make calls as the process ends.
  static Recorder* get();

  /// Starts to hear of the driver's calls.
  void subscribe();

  /// Calls `use` with the members to itself. An exception ends the recording, and not the program.
  void locked(const std::function<void()>& use);

  /// For both ends of a call that queues work. `describe` is called only within a stretch.
  void handle_work(const DriverCall& call, CUstream stream, record::Call::Kind kind,
                   std::uint64_t signature, const std::function<record::Work()>& describe);

  /// Whether what is queued in the stream goes into a graph, and does not run.
  [[nodiscard]] bool is_capturing(CUstream stream) const;

  /// Calls `use` if a stretch is being recorded and the stream runs its work.
  void order_stream(CUstream stream,
                    const std::function<void(record::Stretch&, const record::StreamKey&)>& use);

  /// Before the context and all its memory go.
  void end_context();

  CudaGpu gpu;
  record::Session session;
  GraphInstances graphs;
  std::set<std::uint64_t> textures;  ///< And surfaces.
  std::map<CUdevice, int> retains;   ///< Of each primary context.
  /// The handles that were exported or imported, and where the others are mapped.
  std::set<CUmemGenericAllocationHandle> shared_handles;
  std::multimap<CUmemGenericAllocationHandle, CUdeviceptr> mapped_handles;
  bool is_profiling = false;  ///< Between cudaProfilerStart and cudaProfilerStop.

 private:
  struct Callback {
    const Handler* handler = nullptr;
    bool has_own_default_stream = false;
  };

  explicit Recorder(const record::Request& request);

  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data);
  static void end_program();
  void run_guarded(const std::function<void()>& use);
  void follow_interest();

  std::mutex mutex_;
  std::vector<Handler> handlers_;
  std::vector<Callback> callbacks_;  // By CUPTI's numbers.
  CUpti_SubscriberHandle subscriber_ = nullptr;
  record::Session::Interest interest_ = record::Session::Interest::none;
};

}  // namespace fatkernel::recorder
