// A graph of the kernels of tests/corpus/pointers.cu, in memory that exists only on paper.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "tests/support/corpus.hpp"
#include "tests/support/pointer_kernels.hpp"

namespace fatkernel::test {

/// Allocations lie end to end. The first few are pinned.
inline constexpr std::size_t array_bytes = 1 << 16;
inline constexpr std::size_t pinned_arrays = 4;
constexpr std::uintptr_t pinned_array(std::size_t number) {
  return 0x7f0000000000 + (number * array_bytes);
}
constexpr std::uintptr_t array(std::size_t number) { return pinned_array(pinned_arrays + number); }

inline std::optional<Allocation> find_on_paper(std::uintptr_t address) {
  if (address < pinned_array(0) || address >= array(10000)) return std::nullopt;
  const std::uintptr_t begin = address / array_bytes * array_bytes;
  return Allocation{
      {begin, begin + array_bytes}, address < array(0), address >= array(0), address >= array(0)};
}

inline NamedBuffer named(std::uintptr_t address, std::size_t bytes = array_bytes) {
  return {std::bit_cast<void*>(address), bytes};
}

inline KernelLaunch& kernel_of(GraphNode& node) { return std::get<KernelLaunch>(node.task.work); }

/// Each node waits for the one before it, as on one stream, unless its `after` is changed.
struct PaperGraph {
  GraphNode& add(Task::Work work) {
    GraphNode node{.task = {"", std::move(work)}};
    if (!snapshot.nodes.empty()) node.task.after = {snapshot.nodes.size() - 1};
    return snapshot.nodes.emplace_back(std::move(node));
  }

  /// A kernel that the corpus lacks has no PTX. By default, `scale` has an element for each thread.
  GraphNode& launch(const std::string& symbol, std::vector<std::uintptr_t> words) {
    const ptx::Function* entry = pointer_kernels()->function(symbol);
    GraphNode& node = add(KernelLaunch{.kernel = "", .grid = {16}, .block = {64}});
    node.kernel = std::ranges::find(snapshot.kernels, symbol, &LoadedKernel::symbol) -
                  snapshot.kernels.begin();
    if (node.kernel == snapshot.kernels.size()) {
      snapshot.kernels.push_back({symbol});
      found.push_back(entry != nullptr ? FoundPtx{pointer_kernels()} : FoundPtx{{}, "no PTX"});
    }
    if (symbol == "scale" && words.size() == 2) words.push_back(1024);
    words.resize(16);
    const auto bytes = std::as_bytes(std::span(words)).first(entry ? entry->parameter_bytes() : 0);
    kernel_of(node).arguments.assign(bytes.begin(), bytes.end());
    return node;
  }

  void copy(std::uintptr_t from, std::uintptr_t to, std::size_t bytes = array_bytes) {
    add(Memcpy{{{from, from + bytes}}, {{to, to + bytes}}});
  }

  const GraphMix& import() {
    kernels = gather_kernels(snapshot.kernels, found, device, test_cache(), find_variable,
                             with_transfers);
    graph = make_mix(snapshot, kernels, KnownMemory(options, find_on_paper, temporaries));
    validate(graph.mix);
    return graph;
  }

  Dependencies edges() { return find_dependencies(import().mix); }

  DeviceSpec device = nominal_h100();
  GraphOptions options{.kernels_stay_in_allocations = true};
  std::vector<MemoryRange> temporaries;
  FindVariable find_variable;
  bool with_transfers = false;
  GraphSnapshot snapshot;
  std::vector<FoundPtx> found;
  GraphKernels kernels;
  GraphMix graph;
};

}  // namespace fatkernel::test
