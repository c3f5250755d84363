// Five ordinary CUDA programs, each up to the point where it has captured its graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

#include <fatkernel/graph.hpp>

namespace examples {

using fatkernel::check;

enum class Use : std::uint8_t { read, written };

/// Owns a graph and all that it uses. Every array is an allocation of its own and starts with
/// random values, the same in every run.
class Program {
 public:
  std::vector<fatkernel::NamedBuffer> buffers;
  std::vector<Use> uses;            ///< One for each buffer.
  fatkernel::GraphOptions options;  ///< What its author would pass to `optimize`.

  [[nodiscard]] cudaGraph_t graph() const { return graph_.get(); }

  /// Values lie within `scale` of zero.
  float* floats(const std::string& name, std::size_t count, Use use, float scale = 1);
  float* pinned_floats(const std::string& name, std::size_t count, Use use);
  unsigned* integers(const std::string& name, std::size_t count, Use use);

  cudaStream_t new_stream();
  cudaEvent_t new_event();
  /// Until the program ends.
  void keep(std::shared_ptr<void> resource);

  /// Makes the graph from what `queue` puts on `stream`.
  void capture(cudaStream_t stream, const std::function<void()>& queue);

 private:
  enum class Place : std::uint8_t { device, pinned };

  std::uint32_t random_bits();
  std::vector<float> random_floats(std::size_t count, float scale);
  void* add(const std::string& name, Use use, Place place, const void* values, std::size_t bytes);

  std::uint32_t random_state_ = 1;
  std::forward_list<std::shared_ptr<void>> resources_;  // The newest is released first.
  std::shared_ptr<CUgraph_st> graph_;
};

Program branches();
Program one_stream();
Program chain();
Program mixed();
Program large();

}  // namespace examples
