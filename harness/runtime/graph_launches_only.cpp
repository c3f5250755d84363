#include "harness/runtime/graph_launches_only.hpp"

#include <utility>

#include "harness/runtime/capturing.hpp"

namespace fatkernel {
namespace {

thread_local GraphLaunchesOnly* innermost = nullptr;

}  // namespace

GraphLaunchesOnly::GraphLaunchesOnly() : outer_(std::exchange(innermost, this)) {}
GraphLaunchesOnly::~GraphLaunchesOnly() { innermost = outer_; }

bool GraphLaunchesOnly::is_active() { return innermost != nullptr; }

void queue_launches(cudaStream_t stream, const std::function<void()>& queue) {
  if (innermost == nullptr) {
    queue();
    return;
  }
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, capture_from(stream, queue).get()),
        "instantiating a graph");
  std::deque<GraphExec>& latest = innermost->latest_;
  latest.emplace_back(instance);
  check(cudaGraphLaunch(instance, stream), "launching a graph");
  if (latest.size() > 4) latest.pop_front();
}

}  // namespace fatkernel
