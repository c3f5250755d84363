#include "harness/api/kernel_nodes.hpp"

#include <algorithm>
#include <filesystem>
#include <future>
#include <string>
#include <tuple>
#include <utility>

#include "harness/runtime/driver.hpp"

namespace fatkernel {
namespace {

CUDA_KERNEL_NODE_PARAMS parameters_of(cudaGraphNode_t node) {
  CUDA_KERNEL_NODE_PARAMS parameters{};
  FATKERNEL_DRIVER_CALL(cuGraphKernelNodeGetParams, node, &parameters);
  return parameters;
}

/// One that this GPU or driver lacks cannot have been set, and reads as zeros.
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

/// The attributes that a fat launch could not honour, if they are set. The others are hints.
std::vector<CUlaunchAttribute> read_attributes(cudaGraphNode_t node, GraphNode& into) {
  using Value = CUlaunchAttributeValue;
  std::vector<CUlaunchAttribute> attributes;
  const auto take = [&](CUlaunchAttributeID id, const char* peculiarity, auto is_set) {
    const CUlaunchAttribute attribute = attribute_of(node, id);
    if (!is_set(attribute.value)) return;
    attributes.push_back(attribute);
    if (into.peculiarity.empty()) into.peculiarity = peculiarity;
  };
  take(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, "it is a cooperative launch",
       [](const Value& value) { return value.cooperative != 0; });
  take(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, "it is launched in clusters", [](const Value& value) {
    return value.clusterDim.x > 1 || value.clusterDim.y > 1 || value.clusterDim.z > 1;
  });
  into.needs_whole_gpu = !attributes.empty();
  take(CU_LAUNCH_ATTRIBUTE_PRIORITY,
       "it has a priority; capture it on a stream of the default one to have it fused",
       [](const Value& value) { return value.priority != 0; });
  take(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, "it has an L2 access policy",
       [](const Value& value) { return value.accessPolicyWindow.num_bytes != 0; });
  take(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, "it has a memory synchronisation domain",
       [](const Value& value) { return value.memSyncDomain != CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT; });
  return attributes;
}

/// The only way to count a function's parameters is to ask for one too many.
bool find_parameter(CUfunction function, std::size_t index, std::size_t& offset,
                    std::size_t& bytes) {
  return FATKERNEL_DRIVER_TRY(cuFuncGetParamInfo, function, index, &offset, &bytes) == CUDA_SUCCESS;
}

std::string symbol_of(CUfunction function) {
  const char* symbol = nullptr;
  FATKERNEL_DRIVER_CALL(cuFuncGetName, &symbol, function);
  return symbol != nullptr ? symbol : "";
}

/// Listing a module's kernels does not load them.
std::vector<std::string> kernels_beside(CUfunction function) {
  CUmodule module = nullptr;
  unsigned count = 0;
  FATKERNEL_DRIVER_CALL(cuFuncGetModule, &module, function);
  FATKERNEL_DRIVER_CALL(cuModuleGetFunctionCount, &count, module);
  std::vector<CUfunction> functions(count);
  FATKERNEL_DRIVER_CALL(cuModuleEnumerateFunctions, functions.data(), count, module);
  std::vector<std::string> symbols(count);
  std::ranges::transform(functions, symbols.begin(), symbol_of);
  std::ranges::sort(symbols);
  return symbols;
}

/// The runtime knows the host stub of each kernel that was registered with it. Asking about another
/// sets the thread's last error, which is the program's, so a thread of its own asks.
std::filesystem::path registering_binary(cudaGraphNode_t node) {
  CUcontext context = nullptr;
  FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &context);
  const auto ask = [&] {
    FATKERNEL_DRIVER_CALL(cuCtxSetCurrent, context);
    cudaKernelNodeParams parameters{};
    const bool is_known = cudaGraphKernelNodeGetParams(node, &parameters) == cudaSuccess;
    return is_known ? binary_at(parameters.func) : std::filesystem::path();
  };
  return std::async(std::launch::async, ask).get();
}

bool is_updatable_from_device(cudaGraphNode_t node) {
  return attribute_of(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
             .value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

}  // namespace

const char* find_kernel_obstacle(cudaGraphNode_t node) {
  CUcontext current = nullptr;
  FATKERNEL_DRIVER_CALL(cuCtxGetCurrent, &current);
  if (CUcontext own = parameters_of(node).ctx; own != nullptr && own != current) {
    return "a kernel for another GPU or context than the current one";
  }
  return is_updatable_from_device(node) ? "a kernel node that the GPU may update" : nullptr;
}

std::size_t KernelReader::number_of(CUfunction function, cudaGraphNode_t node) {
  if (const auto known = numbers_.find(function); known != numbers_.end()) return known->second;
  LoadedKernel kernel{.symbol = symbol_of(function),
                      .siblings = kernels_beside(function),
                      .binary = registering_binary(node)};
  FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &kernel.binary_architecture,
                        CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
  FATKERNEL_DRIVER_CALL(cuFuncGetAttribute, &kernel.architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                        function);
  std::vector<std::size_t> sizes;
  for (std::size_t offset = 0, bytes = 0; find_parameter(function, sizes.size(), offset, bytes);) {
    kernel.parameter_offsets.push_back(offset);
    kernel.parameter_bytes = std::max(kernel.parameter_bytes, offset + bytes);
    sizes.push_back(bytes);
  }
  kernels_.push_back(std::move(kernel));
  parameter_sizes_.push_back(std::move(sizes));
  return numbers_[function] = kernels_.size() - 1;
}

/// A node has them one by one, or laid out in one buffer.
std::vector<std::byte> KernelReader::arguments_of(const CUDA_KERNEL_NODE_PARAMS& node,
                                                  std::size_t kernel) const {
  std::vector<std::byte> arguments(kernels_[kernel].parameter_bytes);
  if (node.kernelParams != nullptr) {
    for (std::size_t i = 0; i < parameter_sizes_[kernel].size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(node.kernelParams[i]), parameter_sizes_[kernel][i],
                  arguments.data() + kernels_[kernel].parameter_offsets[i]);
    }
    return arguments;
  }
  const std::byte* buffer = nullptr;
  std::size_t bytes = 0;
  for (void* const* pair = node.extra; pair != nullptr && pair[0] != nullptr; pair += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(pair[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<std::byte*>(pair[1]);
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) bytes = *static_cast<std::size_t*>(pair[1]);
  }
  if (buffer != nullptr) std::copy_n(buffer, std::min(bytes, arguments.size()), arguments.data());
  return arguments;
}

NodeReplica KernelReader::read(cudaGraphNode_t node, GraphNode& into) {
  const CUDA_KERNEL_NODE_PARAMS given = parameters_of(node);
  CUfunction function = given.func;
  if (function == nullptr) FATKERNEL_DRIVER_CALL(cuKernelGetFunction, &function, given.kern);
  into.kernel = number_of(function, node);
  into.launch = {.kernel = "",
                 .grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
                 .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
                 .dynamic_shared_bytes = given.sharedMemBytes,
                 .arguments = arguments_of(given, into.kernel)};
  std::vector<CUlaunchAttribute> attributes = read_attributes(node, into);

  // The node owns the arguments that these point to. CUDA takes them in one form only.
  const auto for_reuse = [node] {
    CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node);
    if (parameters.kernelParams != nullptr) parameters.extra = nullptr;
    return parameters;
  };
  const auto add = [node, for_reuse, attributes](cudaGraph_t graph) {
    const CUDA_KERNEL_NODE_PARAMS parameters = for_reuse();
    cudaGraphNode_t copy = nullptr;
    FATKERNEL_DRIVER_CALL(cuGraphAddKernelNode, &copy, graph, nullptr, 0, &parameters);
    // This brings the hints. CUDA does not say what else it copies.
    std::ignore = FATKERNEL_DRIVER_TRY(cuGraphKernelNodeCopyAttributes, copy, node);
    for (const CUlaunchAttribute& attribute : attributes) {
      FATKERNEL_DRIVER_CALL(cuGraphKernelNodeSetAttribute, copy, attribute.id, &attribute.value);
    }
    return copy;
  };
  // A kernel, unlike a function, runs in the context of any stream, such as a partition's.
  if (given.kern != nullptr) function = reinterpret_cast<CUfunction>(given.kern);
  const auto issue = [function, for_reuse, attributes](cudaStream_t stream) {
    const CUDA_KERNEL_NODE_PARAMS own = for_reuse();
    const CUlaunchConfig config{own.gridDimX,
                                own.gridDimY,
                                own.gridDimZ,
                                own.blockDimX,
                                own.blockDimY,
                                own.blockDimZ,
                                own.sharedMemBytes,
                                stream,
                                const_cast<CUlaunchAttribute*>(attributes.data()),
                                static_cast<unsigned>(attributes.size())};
    FATKERNEL_DRIVER_CALL(cuLaunchKernelEx, &config, function, own.kernelParams, own.extra);
  };
  return {add, issue};
}

}  // namespace fatkernel
