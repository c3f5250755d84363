// With driver 580, once a context has had about 16 plain launches that change streams, every
// dependent launch of its graphs takes 0.18 µs longer until the context ends. Memsets and copies
// that the driver does with kernels count too. Launches of graphs never do.
#pragma once

#include <deque>
#include <functional>

#include "harness/runtime/handles.hpp"

namespace fatkernel {

/// While one lives, this thread measures in someone else's context, and makes no plain launch.
class GraphLaunchesOnly {
 public:
  GraphLaunchesOnly();
  ~GraphLaunchesOnly();
  GraphLaunchesOnly(const GraphLaunchesOnly&) = delete;
  GraphLaunchesOnly& operator=(const GraphLaunchesOnly&) = delete;

  static bool is_active();

 private:
  friend void queue_launches(cudaStream_t stream, const std::function<void()>& queue);

  GraphLaunchesOnly* outer_;
  std::deque<GraphExec> latest_;  // They may still be waiting behind a gate.
};

/// Calls `queue`, which must only put work on `stream`. Under GraphLaunchesOnly that work is
/// captured, and launched as a graph.
void queue_launches(cudaStream_t stream, const std::function<void()>& queue);

}  // namespace fatkernel
