#include "tools/recorder/recorder.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <string_view>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

namespace fatkernel::recorder {
namespace {

using Interest = record::Session::Interest;

/// What a thread's call that queues work has to undo as it returns.
enum class Held : std::uint8_t { nothing, count, lock };

thread_local Held held = Held::nothing;
thread_local int nested_calls = 0;   // That the driver makes within such a call.
thread_local bool has_lock = false;  // Then the driver's calls are the recorder's own.
bool is_forked_child = false;

}  // namespace

Recorder::Recorder(const record::Request& request)
    : gpu(request.timeout_seconds),
      session(request, request.folder / std::to_string(getpid()), program_invocation_short_name,
              gpu) {}

/// CUDA cannot start in the child of a process in which it has started. Any other child may come to
/// have work of its own.
Recorder* Recorder::get() {
  static std::atomic<Recorder*> recorder = nullptr;
  static std::mutex making;
  if (is_forked_child || recorder != nullptr) return is_forked_child ? nullptr : recorder.load();
  const std::scoped_lock lock(making);
  const char* const request = std::getenv(record::request_variable);
  if (recorder != nullptr || request == nullptr) return recorder;
  pthread_atfork(nullptr, nullptr, [] {
    const Recorder* const parents = recorder.exchange(nullptr);
    is_forked_child = is_forked_child || (parents != nullptr && !parents->handlers_.empty());
  });
  std::atexit(end_program);
  return recorder = new Recorder(record::parse_request(request));
}

void Recorder::end_program() {
  if (Recorder* const self = get()) self->locked([&] { self->session.end_program(); });
}

void Recorder::subscribe() {
  locked([&] {
    if (const CUptiResult result = cuptiSubscribe(&subscriber_, on_callback, this);
        result != CUPTI_SUCCESS) {
      const char* cause = "an unknown error";
      cuptiGetResultString(result, &cause);
      subscriber_ = nullptr;
      return session.refuse(
          result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
              ? "the program is already under a profiler, and CUPTI serves only one"
              : fmt::format("CUPTI cannot watch the program: {}", cause));
    }
    handlers_ = make_handlers();
    callbacks_.resize(CUPTI_DRIVER_TRACE_CBID_SIZE);
    for (CUpti_CallbackId id = 1; id < callbacks_.size(); ++id) {
      const char* known = nullptr;
      if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &known) != CUPTI_SUCCESS) continue;
      std::string_view name = known;
      const bool is_per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
      if (is_per_thread) name.remove_suffix(std::strlen("_ptsz"));
      const auto handler = std::ranges::find(handlers_, name, &Handler::function);
      if (handler != handlers_.end()) callbacks_[id] = {&*handler, is_per_thread};
    }
    cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE,
                        CUPTI_CBID_RESOURCE_MODULE_LOADED);
    // The runtime does this by no call of the driver that CUPTI shows.
    cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RUNTIME_API,
                        CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    // This runs before the handlers of the driver and the runtime, which were there first.
    std::atexit(end_program);
  });
}

/// A callback costs a launch about half a microsecond, so only those that matter are on.
void Recorder::follow_interest() {
  const Interest wanted = session.interest();
  if (subscriber_ == nullptr || wanted == interest_) return;
  if (wanted == Interest::none) {
    cuptiUnsubscribe(std::exchange(subscriber_, nullptr));  // So the program may profile itself.
    return;
  }
  for (CUpti_CallbackId id = 0; id < callbacks_.size(); ++id) {
    const Handler* const handler = callbacks_[id].handler;
    if (handler == nullptr || (handler->interest <= wanted) == (handler->interest <= interest_))
      continue;
    cuptiEnableCallback(handler->interest <= wanted ? 1 : 0, subscriber_,
                        CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  interest_ = wanted;
}

void Recorder::run_guarded(const std::function<void()>& use) {
  const int programs_errno = errno;
  has_lock = true;
  try {
    if (session.interest() != Interest::none) use();
  } catch (const std::exception& error) {
    session.refuse(fmt::format("the recorder failed: {}", error.what()));
  }
  follow_interest();
  has_lock = false;
  errno = programs_errno;
}

void Recorder::locked(const std::function<void()>& use) {
  if (has_lock || held == Held::lock) return;  // The driver or the recorder made that call.
  const std::scoped_lock lock(mutex_);
  run_guarded(use);
}

bool Recorder::is_capturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return !gpu.captures.empty() &&
         (FATKERNEL_ASK(cuStreamIsCapturing, stream, &status) != CUDA_SUCCESS ||
          status != CU_STREAM_CAPTURE_STATUS_NONE);
}

void Recorder::end_context() {
  session.end_context();
  session.release_memory({0, UINTPTR_MAX});
  gpu.leave_context();
}

void Recorder::order_stream(
    CUstream stream, const std::function<void(record::Stretch&, const record::StreamKey&)>& use) {
  session.in_stretch([&](record::Stretch& stretch) {
    if (!is_capturing(stream)) use(stretch, key_of(stream));
  });
}

/// Within a stretch the lock is held until the call returns, so that the tasks stand in the order
/// in which the driver got them.
void Recorder::handle_work(const DriverCall& call, CUstream stream, record::Call::Kind kind,
                           std::uint64_t signature, const std::function<record::Work()>& describe) {
  if (held == Held::lock && (!call.has_returned || nested_calls > 0)) {
    nested_calls += call.has_returned ? -1 : 1;
    return;
  }
  if (call.has_returned) {
    const Held was = std::exchange(held, Held::nothing);
    if (was == Held::count) --gpu.calls_under_way;
    if (was != Held::lock) return;
    const std::scoped_lock lock(std::adopt_lock, mutex_);
    return run_guarded([&] { session.after(call.succeeded); });
  }
  std::unique_lock lock(mutex_);
  bool is_recorded = false;
  run_guarded([&] {
    if (is_capturing(stream) || call.context == nullptr) return;
    const auto whole = [&] {
      record::Work work = describe();
      work.stream = key_of(stream);
      work.context = call.context;
      return work;
    };
    is_recorded =
        session.before({kind, signature, call.context, std::this_thread::get_id()}, whole);
  });
  held = is_recorded ? Held::lock : Held::count;
  if (is_recorded) {
    lock.release();
  } else {
    ++gpu.calls_under_way;
  }
}

void Recorder::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const void* data) {
  Recorder& recorder = *static_cast<Recorder*>(self);
  if (is_forked_child) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(
        static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
    return recorder.gpu.add_cubin({module.pCubin, module.cubinSize});
  }
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_ENTER)
      recorder.locked([&] { recorder.end_context(); });
    return;
  }
  if (has_lock || id >= recorder.callbacks_.size()) return;
  const auto [handler, has_own_default_stream] = recorder.callbacks_[id];
  const auto& given = *static_cast<const CUpti_CallbackData*>(data);
  const bool has_returned = given.callbackSite == CUPTI_API_EXIT;
  const bool succeeded =
      has_returned && *static_cast<const CUresult*>(given.functionReturnValue) == CUDA_SUCCESS;
  if (handler == nullptr) return;
  handler->handle(recorder, {given.functionParams, given.context, has_returned, succeeded,
                             has_own_default_stream});
}

}  // namespace fatkernel::recorder

/// The driver calls this as it starts, since CUDA_INJECTION64_PATH names this library.
extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  if (auto* const recorder = fatkernel::recorder::Recorder::get()) recorder->subscribe();
  return 1;
}
