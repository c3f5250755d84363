#include "harness/measure/waiting_trial.hpp"

#include <algorithm>
#include <deque>
#include <thread>
#include <vector>

#include "harness/model/dependencies.hpp"
#include "harness/plan/side_by_side.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

bool ends_within(double seconds, cudaStream_t stream) {
  const Stopwatch stopwatch;
  while (true) {
    const bool is_late = stopwatch.seconds() >= seconds;  // The host may pause before the query.
    const cudaError_t code = cudaStreamQuery(stream);
    if (code != cudaErrorNotReady) {
      check(code, "running the nodes one by one");
      return true;
    }
    if (is_late) return false;
    std::this_thread::yield();
  }
}

/// Runs the tasks after `order[stuck]`, which is still on `busy`, each once its edges allow. A task
/// that lasts keeps its stream, so nothing is ever queued behind one.
void release(std::span<const TaskId> order, std::size_t stuck, cudaStream_t busy,
             const std::vector<Enqueue>& tasks, const Dependencies& dependencies,
             const Dependencies& full_edges) {
  constexpr double short_seconds = 0.01;
  std::vector<bool> has_ended(tasks.size());
  for (const TaskId task : order.first(stuck)) has_ended[task] = true;
  std::vector<bool> has_started = has_ended;
  has_started[order[stuck]] = true;
  std::deque<TaskId> pending(order.begin() + static_cast<std::ptrdiff_t>(stuck) + 1, order.end());
  std::vector<std::pair<TaskId, cudaStream_t>> running = {{order[stuck], busy}};
  std::vector<Stream> streams;  // The last is idle.
  streams.push_back(make_stream());
  const auto is_ready = [&](TaskId task) {
    return std::ranges::all_of(dependencies[task],
                               [&](TaskId one) -> bool { return has_started[one]; }) &&
           std::ranges::all_of(full_edges[task],
                               [&](TaskId one) -> bool { return has_ended[one]; });
  };
  while (!running.empty() || !pending.empty()) {
    for (const auto& [task, stream] : running) has_ended[task] = ends_within(0, stream);
    std::erase_if(running, [&](const auto& one) -> bool { return has_ended[one.first]; });
    const auto next = std::ranges::find_if(pending, is_ready);
    if (next == pending.end()) continue;
    tasks[*next](streams.back().get());
    has_started[*next] = true;
    if (ends_within(short_seconds, streams.back().get())) {
      has_ended[*next] = true;
    } else {
      running.emplace_back(*next, streams.back().get());
      streams.push_back(make_stream());
    }
    pending.erase(next);
  }
}

}  // namespace

std::optional<TaskId> find_stuck_task(const MixMemory& memory, const DeviceCode& code,
                                      std::span<const TaskId> order, const Enqueue& whole) {
  const GraphLaunchesOnly graphs_only;
  const Stream stream = make_stream();
  // Loading a kernel later could wait for the one that is stuck.
  std::vector<Enqueue> tasks;
  tasks.reserve(order.size());
  for (TaskId id = 0; id < order.size(); ++id) {
    tasks.emplace_back(prepare({"one task", {{.tasks = {id}}}}, memory, code));
  }
  const Stopwatch stopwatch;
  memory.reset(stream.get());
  whole(stream.get());
  check(cudaStreamSynchronize(stream.get()), "running the graph");
  const double patience_seconds = 2 + (4 * stopwatch.seconds());

  memory.reset(stream.get());
  for (std::size_t i = 0; i < order.size(); ++i) {
    tasks[order[i]](stream.get());
    if (ends_within(patience_seconds, stream.get())) continue;
    const Dependencies dependencies = find_dependencies(memory.mix());
    release(order, i, stream.get(), tasks, dependencies,
            without_early_edges(memory.mix(), dependencies));
    return order[i];
  }
  return std::nullopt;
}

}  // namespace fatkernel
