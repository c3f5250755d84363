#include "harness/runtime/graph_nodes.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "harness/runtime/driver.hpp"
#include "harness/runtime/handles.hpp"

namespace fatkernel {
namespace {

/// One side of a copy.
struct Box {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  std::size_t x, y, z, pitch, height;

  /// From its first byte to its last.
  [[nodiscard]] std::optional<AddressRange> range(const CUDA_MEMCPY3D& copy) const {
    if (type == CU_MEMORYTYPE_ARRAY) return std::nullopt;
    const std::uintptr_t base =
        type == CU_MEMORYTYPE_HOST ? reinterpret_cast<std::uintptr_t>(host) : device;
    const std::size_t row_bytes = std::max(pitch, copy.WidthInBytes);
    const std::size_t own_rows = std::max<std::size_t>(copy.Height, 1);
    const std::size_t layer_rows = std::max(height, own_rows);
    const std::uintptr_t begin = base + (((z * layer_rows) + y) * row_bytes) + x;
    const std::size_t rows = ((std::max<std::size_t>(copy.Depth, 1) - 1) * layer_rows) + own_rows;
    return AddressRange{begin, begin + ((rows - 1) * row_bytes) + copy.WidthInBytes};
  }
};

}  // namespace

GraphNodes capture_call(const Enqueue& call, cudaGraph_t graph, const GraphNodes& after) {
  const Stream stream = make_stream();
  check(cudaStreamBeginCaptureToGraph(stream.get(), graph, after.data(), nullptr, after.size(),
                                      cudaStreamCaptureModeRelaxed),
        "starting a capture");
  GraphNodes ends;
  try {
    call(stream.get());
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* first = nullptr;
    const cudaGraphEdgeData* kinds = nullptr;
    std::size_t count = 0;
    check(cudaStreamGetCaptureInfo(stream.get(), &status, nullptr, nullptr, &first, &kinds, &count),
          "reading a capture");
    ends.assign(first, first + count);
  } catch (...) {
    cudaStreamEndCapture(stream.get(), &graph);
    throw;
  }
  check(cudaStreamEndCapture(stream.get(), &graph), "ending a capture");
  return ends;
}

Graph clone(cudaGraph_t graph) {
  cudaGraph_t copy = nullptr;
  check(cudaGraphClone(&copy, graph), "cloning the graph");
  return Graph(copy);
}

GraphNodes nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "counting a graph's nodes");
  GraphNodes nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count), "listing a graph's nodes");
  return nodes;
}

GraphNodes awaited_by(cudaGraphNode_t node) {
  std::size_t count = 0;
  check(cudaGraphNodeGetDependencies(node, nullptr, nullptr, &count), "counting a node's edges");
  GraphNodes earlier(count);
  std::vector<cudaGraphEdgeData> kinds(count);
  if (count > 0) {
    check(cudaGraphNodeGetDependencies(node, earlier.data(), kinds.data(), &count),
          "listing a node's edges");
  }
  return earlier;
}

CUgraphNodeType type_of(cudaGraphNode_t node) {
  CUgraphNodeType type{};
  FATKERNEL_DRIVER_CALL(cuGraphNodeGetType, node, &type);
  return type;
}

cudaGraph_t child_of(cudaGraphNode_t node) {
  cudaGraph_t child = nullptr;
  check(cudaGraphChildGraphNodeGetGraph(node, &child), "reading a child graph");
  return child;
}

CUDA_KERNEL_NODE_PARAMS parameters_of(cudaGraphNode_t node) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  FATKERNEL_DRIVER_CALL(cuGraphKernelNodeGetParams, node, &parameters);
  return parameters;
}

CUDA_MEMCPY3D copy_parameters_of(cudaGraphNode_t node) {
  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): CUDA fills it.
  FATKERNEL_DRIVER_CALL(cuGraphMemcpyNodeGetParams, node, &copy);
  return copy;
}

cudaMemsetParams memset_parameters_of(cudaGraphNode_t node) {
  cudaMemsetParams fill{};
  check(cudaGraphMemsetNodeGetParams(node, &fill), "reading a memset node");
  return fill;
}

CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS& parameters) {
  CUfunction function = parameters.func;
  if (function == nullptr) FATKERNEL_DRIVER_CALL(cuKernelGetFunction, &function, parameters.kern);
  return function;
}

/// It goes to the device's limit, since a function's setting overrides any that its owner gives the
/// kernel later. The kernel's serves other contexts.
bool allow_shared_memory(const CUDA_KERNEL_NODE_PARAMS& parameters) {
  if (parameters.sharedMemBytes == 0) return false;
  constexpr CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  CUfunction function = function_of(parameters);
  int allowed = 0;
  FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &allowed, limit, function);
  if (std::cmp_less_equal(parameters.sharedMemBytes, allowed)) return false;
  int device = 0;
  int static_bytes = 0;
  check(cudaGetDevice(&device), "finding the current GPU");
  FATKERNEL_DRIVER_CALL(cuDeviceGetAttribute, &allowed,
                        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
  FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                        function);
  allowed -= static_bytes;
  FATKERNEL_DRIVER_CALL(cuFuncSetAttribute, function, limit, allowed);
  if (parameters.kern != nullptr)
    FATKERNEL_DRIVER_CALL(cuKernelSetAttribute, limit, allowed, parameters.kern, device);
  return true;
}

/// The only way to count a function's parameters is to ask for one too many.
ParameterLayout layout_of_parameters(cudaGraphNode_t node) {
  CUfunction function = function_of(parameters_of(node));
  ParameterLayout layout;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  while (FATKERNEL_DRIVER_TRY(cuFuncGetParamInfo, function, layout.sizes.size(), &offset, &bytes) ==
         CUDA_SUCCESS) {
    layout.offsets.push_back(offset);
    layout.sizes.push_back(bytes);
    layout.bytes = std::max(layout.bytes, offset + bytes);
  }
  return layout;
}

/// A node has them one by one, or laid out in one buffer.
void read_arguments(const CUDA_KERNEL_NODE_PARAMS& parameters, const ParameterLayout& layout,
                    std::span<std::byte> into) {
  if (parameters.kernelParams != nullptr) {
    for (std::size_t i = 0; i < layout.sizes.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(parameters.kernelParams[i]), layout.sizes[i],
                  into.data() + layout.offsets[i]);
    }
    return;
  }
  const std::byte* buffer = nullptr;
  std::size_t bytes = 0;
  for (void* const* pair = parameters.extra; pair != nullptr && pair[0] != nullptr; pair += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(pair[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<std::byte*>(pair[1]);
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) bytes = *static_cast<std::size_t*>(pair[1]);
  }
  if (buffer != nullptr) std::copy_n(buffer, std::min(bytes, into.size()), into.data());
}

CUlaunchAttribute attribute_of(cudaGraphNode_t node, CUlaunchAttributeID id) {
  CUlaunchAttribute attribute{};
  attribute.id = id;
  const CUresult code =
      FATKERNEL_DRIVER_TRY(cuGraphKernelNodeGetAttribute, node, id, &attribute.value);
  if (code != CUDA_ERROR_INVALID_VALUE && code != CUDA_ERROR_NOT_SUPPORTED) {
    check(static_cast<cudaError_t>(code), "reading a kernel node's attributes");
  }
  return attribute;
}

std::vector<BindingAttribute> binding_attributes(cudaGraphNode_t node) {
  using Value = CUlaunchAttributeValue;
  std::vector<BindingAttribute> attributes;
  const auto take = [&](CUlaunchAttributeID id, const char* why, bool whole_gpu, auto is_set) {
    const CUlaunchAttribute attribute = attribute_of(node, id);
    if (is_set(attribute.value)) attributes.push_back({attribute, why, whole_gpu});
  };
  take(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, "it is a cooperative launch", true,
       [](const Value& value) { return value.cooperative != 0; });
  take(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, "it is launched in clusters", true,
       [](const Value& value) {
         return value.clusterDim.x > 1 || value.clusterDim.y > 1 || value.clusterDim.z > 1;
       });
  take(CU_LAUNCH_ATTRIBUTE_PRIORITY, "", false,
       [](const Value& value) { return value.priority != 0; });
  take(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, "it has an L2 access policy", false,
       [](const Value& value) { return value.accessPolicyWindow.num_bytes != 0; });
  take(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, "it has a memory synchronisation domain", false,
       [](const Value& value) { return value.memSyncDomain != CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT; });
  return attributes;
}

Memcpy read_memcpy(cudaGraphNode_t node) {
  const CUDA_MEMCPY3D copy = copy_parameters_of(node);
  const Box from{copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes,
                 copy.srcY,          copy.srcZ,    copy.srcPitch,  copy.srcHeight};
  const Box to{copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes,
               copy.dstY,          copy.dstZ,    copy.dstPitch,  copy.dstHeight};
  return {from.range(copy), to.range(copy),
          from.range(copy) && to.range(copy) && copy.Height <= 1 && copy.Depth <= 1};
}

Memset read_memset(cudaGraphNode_t node) {
  const cudaMemsetParams fill = memset_parameters_of(node);
  const auto begin = reinterpret_cast<std::uintptr_t>(fill.dst);
  const std::size_t more_rows = std::max<std::size_t>(fill.height, 1) - 1;
  const std::uint32_t pattern = fill.elementSize == 1   ? (fill.value & 0xff) * 0x01010101U
                                : fill.elementSize == 2 ? (fill.value & 0xffff) * 0x00010001U
                                                        : fill.value;
  return {{begin, begin + (more_rows * fill.pitch) + (fill.width * fill.elementSize)},
          more_rows == 0,
          pattern};
}

std::optional<Allocation> find_allocation(std::uintptr_t address) {
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = -1;
  unsigned is_from_malloc = 0;
  CUmemoryPool pool = nullptr;
  std::uint64_t handle_types = 0;
  // The range is all that was reserved, so it spans an array that is mapped piece by piece.
  CUpointer_attribute wanted[] = {
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
      CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,   CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES};
  void* answers[] = {
      &begin,       &bytes, &type, &is_managed, &device, &is_from_malloc, static_cast<void*>(&pool),
      &handle_types};
  const bool answered = FATKERNEL_DRIVER_TRY(cuPointerGetAttributes, std::size(wanted), wanted,
                                             answers, address) == CUDA_SUCCESS;
  if (!answered || type == 0 || address - begin >= bytes) return std::nullopt;
  int current = 0;
  check(cudaGetDevice(&current), "finding the current GPU");
  const bool is_local = type == CU_MEMORYTYPE_DEVICE && is_managed == 0 && device == current;
  // Anything else was mapped by cuMemMap, perhaps twice, or comes from another API or process.
  const bool is_plain = is_from_malloc != 0 || (pool != nullptr && handle_types == 0);
  return Allocation{{begin, begin + bytes},
                    type == CU_MEMORYTYPE_HOST && is_managed == 0,
                    is_local,
                    is_local && is_plain};
}

Enqueue replay(cudaGraph_t graph) {
  return [instance = std::make_shared<const GraphExec>(instantiate(graph))](cudaStream_t stream) {
    launch_graph(*instance, stream);
  };
}

}  // namespace fatkernel
