// What each of the driver's calls means to a recording.
#include <cstring>
#include <span>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include "tools/recorder/recorder.hpp"

namespace fatkernel::recorder {
namespace {

using record::Mapping;
using record::Stretch;
using record::Work;
using CallKind = record::Call::Kind;
using enum record::Session::Interest;

// In each, `p` is the call's parameters. A function's per-thread form has the same ones.

/// For both ends of the call, without the lock.
#define ON_CALL(name, interest, ...)                                        \
  all.push_back({#name, interest, [](Recorder& r, const DriverCall& call) { \
                   [[maybe_unused]] const auto& p =                         \
                       *static_cast<const name##_params*>(call.parameters); \
                   __VA_ARGS__;                                             \
                 }})
#define BEFORE(name, interest, ...) \
  ON_CALL(name, interest, if (!call.has_returned) r.locked([&] { __VA_ARGS__; }))
#define ON_SUCCESS(name, interest, ...) \
  ON_CALL(name, interest, if (call.succeeded) r.locked([&] { __VA_ARGS__; }))

std::uintptr_t address_of(CUdeviceptr pointer) { return pointer; }
std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

template <class Pointer>
AddressRange range_at(Pointer pointer, std::size_t bytes = 1) {
  return {address_of(pointer), address_of(pointer) + bytes};
}

/// Calls that are not Async have none, and use the default stream.
template <class Parameters>
CUstream stream_in(const Parameters& p, const DriverCall& call) {
  if constexpr (requires { p.hStream; }) {
    return call.stream(p.hStream);
  } else {
    return call.stream(nullptr);
  }
}

void refuse_textures(const Recorder& r, Work& queued) {
  for (const record::Operation& operation : queued.operations) {
    const auto* const launch = std::get_if<record::LaunchCall>(&operation.call);
    if (launch == nullptr || r.textures.empty()) continue;
    for (std::size_t at = 0; at + sizeof(CUtexObject) <= launch->arguments.size(); at += 8) {
      CUtexObject word = 0;
      std::memcpy(&word, &launch->arguments[at], sizeof word);
      if (r.textures.contains(word))
        queued.obstacle = "gives a kernel the handle of a texture or a surface";
    }
  }
}

void on_launch(Recorder& r, const DriverCall& call, const CUlaunchConfig& config, CUfunction given,
               void** each, void** extra) {
  CUstream stream = call.stream(config.hStream);
  const std::span attributes(config.attrs, config.numAttrs);
  r.handle_work(call, stream, CallKind::launch, address_of(given), [&] {
    CUfunction function = loaded_function(given);
    record::LaunchCall launch{given,
                              {{config.gridDimX, config.gridDimY, config.gridDimZ},
                               {config.blockDimX, config.blockDimY, config.blockDimZ},
                               config.sharedMemBytes},
                              arguments_of(function, each, extra)};
    FATKERNEL_DO(cuStreamGetPriority, stream, &launch.shape.priority);
    Work queued;
    for (const CUlaunchAttribute& attribute : attributes) {
      add_launch_attribute(attribute, launch.shape);
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        queued.is_programmatic = attribute.value.programmaticStreamSerializationAllowed != 0;
    }
    add_function_attributes(function, launch.shape);
    queued.operations.push_back({std::move(launch)});
    refuse_textures(r, queued);
    return queued;
  });
  // Such an event fires before the kernel ends. A replay waits for the end, which is safe.
  for (const CUlaunchAttribute& attribute : attributes) {
    const bool is_early = attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT;
    if (!call.succeeded ||
        (!is_early && attribute.id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT))
      continue;
    r.locked([&] {
      r.order_stream(stream, [&](Stretch& stretch, const record::StreamKey& key) {
        stretch.order().record_event(is_early ? attribute.value.programmaticEvent.event
                                              : attribute.value.launchCompletionEvent.event,
                                     &key);
      });
    });
  }
}

void on_graph_launch(Recorder& r, const DriverCall& call, CUstream stream, CUgraphExec instance) {
  std::uint64_t signature = 0;
  if (!call.has_returned) r.locked([&] { signature = r.graphs.signature_of(instance); });
  r.handle_work(call, stream, CallKind::graph_launch, signature, [&] {
    Work queued = r.graphs.work_of(instance);
    refuse_textures(r, queued);
    return queued;
  });
}

template <class Parameters>
CUlaunchConfig config_of(const Parameters& p, std::span<CUlaunchAttribute> attributes = {}) {
  return {p.gridDimX,        p.gridDimY,
          p.gridDimZ,        p.blockDimX,
          p.blockDimY,       p.blockDimZ,
          p.sharedMemBytes,  p.hStream,
          attributes.data(), static_cast<unsigned>(attributes.size())};
}

/// `describe` gives a copy or a memset. Its sizes may differ from step to step, so they are no part
/// of the signature.
template <class Parameters, class Describe>
void on_transfer(Recorder& r, const DriverCall& call, const Parameters& p, Describe describe) {
  const std::uint64_t signature = std::is_same_v<decltype(describe()), record::CopyCall> ? 1 : 2;
  r.handle_work(call, stream_in(p, call), CallKind::transfer, signature, [&] {
    return Work{.operations = {{describe()}}, .is_synchronous = !requires { p.hStream; }};
  });
}

void on_obstacle(Recorder& r, const DriverCall& call, CUstream stream, const char* obstacle) {
  r.handle_work(call, stream, CallKind::transfer, 3, [&] { return Work{.obstacle = obstacle}; });
}

CUDA_MEMCPY3D in_three_dimensions(const CUDA_MEMCPY2D& flat) {
  CUDA_MEMCPY3D box;
  std::memset(&box, 0, sizeof box);
  std::tie(box.srcXInBytes, box.srcY, box.srcMemoryType, box.srcHost, box.srcDevice, box.srcPitch) =
      std::tie(flat.srcXInBytes, flat.srcY, flat.srcMemoryType, flat.srcHost, flat.srcDevice,
               flat.srcPitch);
  std::tie(box.dstXInBytes, box.dstY, box.dstMemoryType, box.dstHost, box.dstDevice, box.dstPitch) =
      std::tie(flat.dstXInBytes, flat.dstY, flat.dstMemoryType, flat.dstHost, flat.dstDevice,
               flat.dstPitch);
  box.WidthInBytes = flat.WidthInBytes;
  box.Height = flat.Height;
  box.Depth = 1;
  return box;
}

record::CopyCall linear_copy(std::uintptr_t from, std::uintptr_t to, std::size_t bytes) {
  return {{from}, {to}, {bytes}};
}

#define TRANSFER(name, ...) \
  ON_CALL(name, work, on_transfer(r, call, p, [&] { return __VA_ARGS__; }))
#define COPY(name, from, to) \
  TRANSFER(name, linear_copy(address_of(p.from), address_of(p.to), p.ByteCount))
#define MEMSET(name, value) \
  TRANSFER(name, record::FillCall{{p.dstDevice}, {p.N * sizeof p.value}, sizeof p.value, p.value})
#define MEMSET_2D(name, value)                                          \
  TRANSFER(name, record::FillCall{{p.dstDevice, p.dstPitch},            \
                                  {p.Width * sizeof p.value, p.Height}, \
                                  sizeof p.value,                       \
                                  p.value})
#define OBSTACLE(name, why) ON_CALL(name, work, on_obstacle(r, call, stream_in(p, call), why))

void add_work_handlers(std::vector<Handler>& all) {
  ON_CALL(cuLaunchKernel, work, on_launch(r, call, config_of(p), p.f, p.kernelParams, p.extra));
  ON_CALL(cuLaunchKernelEx, work,
          if (p.config != nullptr) on_launch(r, call, *p.config, p.f, p.kernelParams, p.extra));
  ON_CALL(cuLaunchCooperativeKernel, work, {
    CUlaunchAttribute cooperative{};
    cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    cooperative.value.cooperative = 1;
    on_launch(r, call, config_of(p, {&cooperative, 1}), p.f, p.kernelParams, nullptr);
  });
  ON_CALL(cuGraphLaunch, work, on_graph_launch(r, call, stream_in(p, call), p.hGraph));

  COPY(cuMemcpy, src, dst);
  COPY(cuMemcpyAsync, src, dst);
  COPY(cuMemcpyHtoD_v2, srcHost, dstDevice);
  COPY(cuMemcpyHtoDAsync_v2, srcHost, dstDevice);
  COPY(cuMemcpyDtoH_v2, srcDevice, dstHost);
  COPY(cuMemcpyDtoHAsync_v2, srcDevice, dstHost);
  COPY(cuMemcpyDtoD_v2, srcDevice, dstDevice);
  COPY(cuMemcpyDtoDAsync_v2, srcDevice, dstDevice);
  COPY(cuMemcpyPeer, srcDevice, dstDevice);
  COPY(cuMemcpyPeerAsync, srcDevice, dstDevice);
  TRANSFER(cuMemcpy2D_v2, copy_of(in_three_dimensions(*p.pCopy)));
  TRANSFER(cuMemcpy2DUnaligned_v2, copy_of(in_three_dimensions(*p.pCopy)));
  TRANSFER(cuMemcpy2DAsync_v2, copy_of(in_three_dimensions(*p.pCopy)));
  TRANSFER(cuMemcpy3D_v2, copy_of(*p.pCopy));
  TRANSFER(cuMemcpy3DAsync_v2, copy_of(*p.pCopy));
  ON_CALL(cuMemcpyBatchAsync_v2, work,
          r.handle_work(call, stream_in(p, call), CallKind::transfer, 1, [&] {
            Work queued;
            for (std::size_t i = 0; i < p.count; ++i)
              queued.operations.push_back({linear_copy(p.srcs[i], p.dsts[i], p.sizes[i])});
            return queued;
          }));

  MEMSET(cuMemsetD8_v2, uc);
  MEMSET(cuMemsetD16_v2, us);
  MEMSET(cuMemsetD32_v2, ui);
  MEMSET(cuMemsetD8Async, uc);
  MEMSET(cuMemsetD16Async, us);
  MEMSET(cuMemsetD32Async, ui);
  MEMSET_2D(cuMemsetD2D8_v2, uc);
  MEMSET_2D(cuMemsetD2D16_v2, us);
  MEMSET_2D(cuMemsetD2D32_v2, ui);
  MEMSET_2D(cuMemsetD2D8Async, uc);
  MEMSET_2D(cuMemsetD2D16Async, us);
  MEMSET_2D(cuMemsetD2D32Async, ui);
}

void add_obstacle_handlers(std::vector<Handler>& all) {
  static constexpr const char* array = "copies a CUDA array, as for a texture";
  static constexpr const char* several = "uses several GPUs";
  static constexpr const char* value = "has a stream wait for a value in memory, or write one";
  OBSTACLE(cuMemcpyAtoA_v2, array);
  OBSTACLE(cuMemcpyAtoD_v2, array);
  OBSTACLE(cuMemcpyDtoA_v2, array);
  OBSTACLE(cuMemcpyAtoH_v2, array);
  OBSTACLE(cuMemcpyHtoA_v2, array);
  OBSTACLE(cuMemcpyAtoHAsync_v2, array);
  OBSTACLE(cuMemcpyHtoAAsync_v2, array);
  OBSTACLE(cuMemcpy3DPeer, several);
  OBSTACLE(cuMemcpy3DPeerAsync, several);
  OBSTACLE(cuLaunchCooperativeKernelMultiDevice, several);
  OBSTACLE(cuMemcpyBatchAsync, "has a batch of copies in the form of CUDA 12");
  OBSTACLE(cuMemcpy3DBatchAsync, "has a batch of 3D copies");
  OBSTACLE(cuMemcpy3DBatchAsync_v2, "has a batch of 3D copies");
  ON_CALL(cuStreamWaitValue32_v2, work, on_obstacle(r, call, call.stream(p.stream), value));
  ON_CALL(cuStreamWaitValue64_v2, work, on_obstacle(r, call, call.stream(p.stream), value));
  ON_CALL(cuStreamWriteValue32_v2, work, on_obstacle(r, call, call.stream(p.stream), value));
  ON_CALL(cuStreamWriteValue64_v2, work, on_obstacle(r, call, call.stream(p.stream), value));
  ON_CALL(cuStreamBatchMemOp_v2, work, on_obstacle(r, call, call.stream(p.stream), value));
  ON_CALL(cuWaitExternalSemaphoresAsync, work,
          on_obstacle(r, call, call.stream(p.stream), "waits for an external semaphore"));
}

void host_waited_for_all(Recorder& r, const DriverCall& call, const char* name) {
  r.session.in_stretch([&](Stretch& stretch) {
    if (r.gpu.works_in(call.context) && stretch.order().host_waits(nullptr))
      stretch.note_host_wait(name);
  });
}

void host_waited_for(Recorder& r, CUstream stream, const char* name) {
  r.order_stream(stream, [&](Stretch& stretch, const record::StreamKey& key) {
    if (stretch.order().host_waits(&key)) stretch.note_host_wait(name);
  });
}

void host_waited_for(Recorder& r, CUevent event, const char* name) {
  r.session.in_stretch([&](Stretch& stretch) {
    if (stretch.order().host_waits_for_event(event)) stretch.note_host_wait(name);
  });
}

#define IN_STRETCH(name, ...) \
  ON_SUCCESS(name, order, r.session.in_stretch([&](Stretch& stretch) { __VA_ARGS__; }))
/// Calls the rest with `stretch` and the `key` of the call's stream.
#define IN_STREAM(name, ...)                                                                       \
  ON_SUCCESS(name, order,                                                                          \
             r.order_stream(stream_in(p, call),                                                    \
                            [&](Stretch& stretch, [[maybe_unused]] const record::StreamKey& key) { \
                              __VA_ARGS__;                                                         \
                            }))

/// The waits go by the runtime's names, which most programs call them by.
void add_order_handlers(std::vector<Handler>& all) {
  IN_STREAM(cuEventRecord, stretch.order().record_event(p.hEvent, &key));
  IN_STREAM(cuEventRecordWithFlags, stretch.order().record_event(p.hEvent, &key));
  IN_STREAM(cuStreamWaitEvent, stretch.order().wait_for_event(key, p.hEvent));
  IN_STREAM(cuLaunchHostFunc, stretch.note_host_function());
  IN_STREAM(cuStreamAddCallback, stretch.note_host_function());
  // All later work waits for such an event, as it does for one that the host has waited for.
  IN_STRETCH(cuCtxWaitEvent, stretch.order().host_waits_for_event(p.hEvent));
  IN_STRETCH(cuGreenCtxWaitEvent, stretch.order().host_waits_for_event(p.hEvent));
  IN_STRETCH(cuCtxRecordEvent, stretch.order().record_event(p.hEvent, nullptr));
  IN_STRETCH(cuGreenCtxRecordEvent, stretch.order().record_event(p.hEvent, nullptr));
  ON_SUCCESS(cuStreamSynchronize, order,
             host_waited_for(r, stream_in(p, call), "cudaStreamSynchronize"));
  ON_SUCCESS(cuStreamQuery, order, host_waited_for(r, stream_in(p, call), "cudaStreamQuery"));
  ON_SUCCESS(cuEventSynchronize, order, host_waited_for(r, p.hEvent, "cudaEventSynchronize"));
  ON_SUCCESS(cuEventQuery, order, host_waited_for(r, p.hEvent, "cudaEventQuery"));
  for (const char* name : {"cuCtxSynchronize", "cuCtxSynchronize_v2"}) {
    all.push_back({name, order, [](Recorder& r, const DriverCall& call) {
                     if (call.succeeded)
                       r.locked([&] { host_waited_for_all(r, call, "cudaDeviceSynchronize"); });
                   }});
  }
}

void add_from_pool(Recorder& r, CUstream stream, const AddressRange& range) {
  if (!r.is_capturing(stream)) r.session.add_memory({range});
}

void add_imported(Recorder& r, CUdeviceptr address) {
  const Mapping found = r.gpu.find(address).value_or(Mapping{range_at(address)});
  r.session.add_memory({found.range, Mapping::Kind::shared});
}

void add_chunk(Recorder& r, CUmemGenericAllocationHandle handle, const AddressRange& range) {
  r.mapped_handles.emplace(handle, range.begin);
  r.session.add_memory(
      {range, r.shared_handles.contains(handle) ? Mapping::Kind::shared : Mapping::Kind::chunk});
}

void share_handle(Recorder& r, CUmemGenericAllocationHandle handle) {
  r.shared_handles.insert(handle);
  for (auto [next, end] = r.mapped_handles.equal_range(handle); next != end; ++next)
    r.session.share_memory(next->second);
}

#define ALLOCATES(name, kind, pointer, bytes) \
  ON_SUCCESS(name, resources, r.session.add_memory({range_at(pointer, bytes), Mapping::Kind::kind}))
#define FREES(name, pointer, runtime_name)                                    \
  BEFORE(name, resources, {                                                   \
    if (address_of(pointer) != 0) host_waited_for_all(r, call, runtime_name); \
    r.session.release_memory(range_at(pointer));                              \
  })

void add_memory_handlers(std::vector<Handler>& all) {
  ALLOCATES(cuMemAlloc_v2, device, *p.dptr, p.bytesize);
  ALLOCATES(cuMemAllocPitch_v2, device, *p.dptr, *p.pPitch * p.Height);
  ALLOCATES(cuMemAllocManaged, managed, *p.dptr, p.bytesize);
  ALLOCATES(cuMemHostAlloc, pinned, *p.pp, p.bytesize);
  ALLOCATES(cuMemAllocHost_v2, pinned, *p.pp, p.bytesize);
  ALLOCATES(cuMemHostRegister_v2, pinned, p.p, p.bytesize);
  ON_SUCCESS(cuMemMap, resources, add_chunk(r, p.handle, range_at(p.ptr, p.size)));
  ON_SUCCESS(cuMemAllocAsync, resources,
             add_from_pool(r, stream_in(p, call), range_at(*p.dptr, p.bytesize)));
  ON_SUCCESS(cuMemAllocFromPoolAsync, resources,
             add_from_pool(r, stream_in(p, call), range_at(*p.dptr, p.bytesize)));
  FREES(cuMemFree_v2, p.dptr, "cudaFree");
  FREES(cuMemFreeHost, p.p, "cudaFreeHost");
  FREES(cuMemHostUnregister, p.p, "cudaHostUnregister");
  BEFORE(cuMemUnmap, resources, r.session.release_memory(range_at(p.ptr, p.size)));
  BEFORE(cuMemFreeAsync, resources,
         if (!r.is_capturing(stream_in(p, call))) r.session.release_memory(range_at(p.dptr)));

  ON_SUCCESS(cuMemExportToShareableHandle, resources, share_handle(r, p.handle));
  ON_SUCCESS(cuMemImportFromShareableHandle, resources, share_handle(r, *p.handle));
  ON_SUCCESS(cuMemRelease, resources, r.shared_handles.erase(p.handle);
             r.mapped_handles.erase(p.handle));
  ON_SUCCESS(cuIpcGetMemHandle, resources, r.session.share_memory(p.dptr));
  ON_SUCCESS(cuMemPoolExportPointer, resources, r.session.share_memory(p.ptr));
  ON_SUCCESS(cuIpcOpenMemHandle, resources, add_imported(r, *p.pdptr));
  ON_SUCCESS(cuIpcOpenMemHandle_v2, resources, add_imported(r, *p.pdptr));
  ON_SUCCESS(cuMemPoolImportPointer, resources, add_imported(r, *p.ptr_out));
  BEFORE(cuIpcCloseMemHandle, resources, r.session.release_memory(range_at(p.dptr)));

  ON_SUCCESS(cuTexObjectCreate, resources, r.textures.insert(*p.pTexObject));
  ON_SUCCESS(cuSurfObjectCreate, resources, r.textures.insert(*p.pSurfObject));
  ON_SUCCESS(cuTexObjectDestroy, resources, r.textures.erase(p.texObject));
  ON_SUCCESS(cuSurfObjectDestroy, resources, r.textures.erase(p.surfObject));
}

/// A copy may go to a variable before any kernel of its module has run.
template <class Parameters>
void add_variable(Recorder& r, const Parameters& p, Mapping::Kind kind) {
  if (p.dptr != nullptr && p.bytes != nullptr)
    r.session.add_memory({range_at(*p.dptr, *p.bytes), kind});
}

void unload(Recorder& r, const void* owner) {
  for (const AddressRange& variable : r.gpu.remove_image(owner)) r.session.release_memory(variable);
}

void release_context(Recorder& r, CUdevice device) {
  if (--r.retains[device] == 0 && r.gpu.works_on(device)) r.end_context();
}

void add_code_handlers(std::vector<Handler>& all) {
  ON_SUCCESS(cuModuleLoadData, resources, r.gpu.add_image(*p.module, p.image));
  ON_SUCCESS(cuModuleLoadDataEx, resources, r.gpu.add_image(*p.module, p.image));
  ON_SUCCESS(cuModuleLoadFatBinary, resources, r.gpu.add_image(*p.module, p.fatCubin));
  ON_SUCCESS(cuLibraryLoadData, resources, r.gpu.add_image(*p.library, p.code));
  ON_SUCCESS(cuModuleLoad, resources, r.gpu.add_image_file(*p.module, p.fname));
  ON_SUCCESS(cuLibraryLoadFromFile, resources, r.gpu.add_image_file(*p.library, p.fileName));
  ON_SUCCESS(cuLibraryGetModule, resources, r.gpu.add_library_module(*p.pMod, p.library));
  ON_SUCCESS(cuKernelGetFunction, resources, r.gpu.add_library_function(*p.pFunc, p.kernel));
  ON_SUCCESS(cuModuleGetGlobal_v2, resources, add_variable(r, p, Mapping::Kind::device));
  ON_SUCCESS(cuLibraryGetGlobal, resources, add_variable(r, p, Mapping::Kind::device));
  ON_SUCCESS(cuLibraryGetManaged, resources, add_variable(r, p, Mapping::Kind::managed));
  BEFORE(cuModuleUnload, resources, unload(r, p.hmod));
  BEFORE(cuLibraryUnload, resources, unload(r, p.library));
  BEFORE(cuCtxDestroy_v2, resources, if (r.gpu.works_in(p.ctx)) r.end_context());
  BEFORE(cuDevicePrimaryCtxReset, resources, if (r.gpu.works_on(p.dev)) r.end_context());
  BEFORE(cuDevicePrimaryCtxReset_v2, resources, if (r.gpu.works_on(p.dev)) r.end_context());
  ON_SUCCESS(cuDevicePrimaryCtxRetain, resources, ++r.retains[p.dev]);
  BEFORE(cuDevicePrimaryCtxRelease, resources, release_context(r, p.dev));
  BEFORE(cuDevicePrimaryCtxRelease_v2, resources, release_context(r, p.dev));
}

CudaGpu::Capture capture_in(CUstream stream) {
  return {stream, stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
}

/// A capture is noted before it begins, so that no other thread's wait for the GPU can break it.
void on_begin_capture(Recorder& r, const DriverCall& call, CUstream stream) {
  static thread_local bool is_new = false;
  r.locked([&] {
    if (!call.has_returned) is_new = r.gpu.captures.insert(capture_in(stream)).second;
    if (call.has_returned && !call.succeeded && is_new) r.gpu.captures.erase(capture_in(stream));
  });
}

void add_graph_handlers(std::vector<Handler>& all) {
  ON_CALL(cuStreamBeginCapture_v2, resources, on_begin_capture(r, call, stream_in(p, call)));
  ON_CALL(cuStreamBeginCaptureToGraph, resources, on_begin_capture(r, call, stream_in(p, call)));
  ON_CALL(cuStreamEndCapture, resources, if (call.has_returned) r.locked([&] {
    if (!r.is_capturing(stream_in(p, call))) r.gpu.captures.erase(capture_in(stream_in(p, call)));
  }));
  ON_SUCCESS(cuGraphInstantiate_v2, resources, r.graphs.add(*p.phGraphExec, p.hGraph));
  ON_SUCCESS(cuGraphInstantiateWithFlags, resources, r.graphs.add(*p.phGraphExec, p.hGraph));
  ON_SUCCESS(cuGraphInstantiateWithParams, resources, r.graphs.add(*p.phGraphExec, p.hGraph));
  ON_SUCCESS(cuGraphExecUpdate_v2, resources, r.graphs.update(p.hGraphExec, p.hGraph));
  ON_SUCCESS(cuGraphExecDestroy, resources, r.graphs.remove(p.hGraphExec));
  ON_SUCCESS(cuGraphExecNodeSetParams, resources,
             r.graphs.set(p.hGraphExec, p.hNode, *p.nodeParams));
  ON_SUCCESS(cuGraphExecKernelNodeSetParams_v2, resources,
             r.graphs.set(p.hGraphExec, p.hNode, node_parameters(*p.nodeParams)));
  ON_SUCCESS(cuGraphExecMemcpyNodeSetParams, resources,
             r.graphs.set(p.hGraphExec, p.hNode, node_parameters(*p.copyParams)));
  ON_SUCCESS(cuGraphExecMemsetNodeSetParams, resources,
             r.graphs.set(p.hGraphExec, p.hNode, node_parameters(*p.memsetParams)));
  ON_SUCCESS(cuGraphExecChildGraphNodeSetParams, resources,
             r.graphs.set(p.hGraphExec, p.hNode, blank_node(CU_GRAPH_NODE_TYPE_GRAPH)));
  ON_SUCCESS(cuGraphExecEventRecordNodeSetEvent, resources,
             r.graphs.set(p.hGraphExec, p.hNode, node_parameters(p.event)));
  ON_SUCCESS(cuGraphNodeSetEnabled, resources,
             r.graphs.set_enabled(p.hGraphExec, p.hNode, p.isEnabled != 0));
}

void add_profiler_handlers(std::vector<Handler>& all) {
  for (const bool starts : {true, false}) {
    all.push_back({starts ? "cuProfilerStart" : "cuProfilerStop", resources,
                   [starts](Recorder& r, const DriverCall& call) {
                     if (call.has_returned) return;
                     r.locked([&] {
                       if (r.session.request().kind != record::Request::Kind::profiler_range ||
                           std::exchange(r.is_profiling, starts) == starts) {
                         return;
                       }
                       starts ? r.session.open_range() : r.session.close_range();
                     });
                   }});
  }
}

}  // namespace

std::vector<Handler> make_handlers() {
  std::vector<Handler> all;
  for (const auto add :
       {add_work_handlers, add_obstacle_handlers, add_order_handlers, add_memory_handlers,
        add_code_handlers, add_graph_handlers, add_profiler_handlers}) {
    add(all);
  }
  return all;
}

}  // namespace fatkernel::recorder
