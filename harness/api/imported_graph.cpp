#include "harness/api/imported_graph.hpp"

#include <cmath>

#include <fmt/core.h>

#include "harness/api/graph_reader.hpp"
#include "harness/model/errors.hpp"
#include "harness/runtime/device.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {
namespace {

DeviceSpec enter_current_device() {
  DeviceSpec device = describe_current_device();
  // The driver's calls need the context that the runtime binds to a thread on first use.
  check(cudaFree(nullptr), "opening the current GPU");
  return device;
}

PtxPlaces places_of(const GraphOptions& options) {
  PtxPlaces places{.given = embedded_ptx(), .cache = DiskCache::of_user()};
  for (const std::string& path : options.ptx_files) places.given.push_back({path, read_file(path)});
  for (std::size_t i = 0; i < options.ptx_texts.size(); ++i) {
    places.given.push_back({fmt::format("ptx_texts[{}]", i), options.ptx_texts[i]});
  }
  places.search_binaries = options.search_binaries;
  places.binaries = own_binaries();
  // The kernels of the file that holds our CUDA runtime are registered with it, and so name it.
  std::erase(places.binaries, binary_at(reinterpret_cast<void*>(&cudaGraphKernelNodeGetParams)));
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "reading the driver's version");
  places.driver_is_toolkits = driver == CUDART_VERSION;
  if (options.cache_folder) places.cache = {*options.cache_folder};
  return places;
}

}  // namespace

GraphRequest::GraphRequest(cudaGraph_t given, const GraphOptions& options)
    : device(enter_current_device()), memory(options, find_allocation), places(places_of(options)) {
  if (given == nullptr) throw InputError("the graph is null; did its capture fail?");
  if (!std::isfinite(options.tune_seconds) || options.tune_seconds <= 0) {
    throw InputError("tune_seconds must be more than 0");
  }
  if (options.name.empty()) throw InputError("the graph's name is empty");
  if (const std::string obstacle = find_obstacle(given); !obstacle.empty()) {
    refusal = "it has " + obstacle;
  }
}

ImportedGraph::ImportedGraph(cudaGraph_t given, const GraphRequest& request)
    : original(given),
      source(clone(given)),
      snapshot(read_graph(source.get())),
      kernels(gather_kernels(snapshot.kernels, find_ptx(snapshot.kernels, request.places),
                             request.device, request.places.cache)),
      graph(make_mix(snapshot, kernels, request.memory)),
      dependencies(find_dependencies(graph.mix)),
      code(*kernels.program) {}

}  // namespace fatkernel
