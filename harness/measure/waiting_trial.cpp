#include "harness/measure/waiting_trial.hpp"

#include <algorithm>
#include <deque>
#include <span>
#include <thread>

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
             const std::vector<Enqueue>& tasks, const Dependencies& dependencies) {
  constexpr double short_seconds = 0.01;
  std::vector<bool> has_ended(tasks.size());
  for (const TaskId task : order.first(stuck)) has_ended[task] = true;
  std::deque<TaskId> pending(order.begin() + static_cast<std::ptrdiff_t>(stuck) + 1, order.end());
  std::vector<std::pair<TaskId, cudaStream_t>> running = {{order[stuck], busy}};
  std::vector<Stream> streams;  // The last is idle.
  streams.push_back(make_stream());
  const auto is_ready = [&](TaskId task) {
    return std::ranges::all_of(dependencies[task], [&](TaskId one) { return has_ended[one]; });
  };
  while (!running.empty() || !pending.empty()) {
    for (const auto& [task, stream] : running) has_ended[task] = ends_within(0, stream);
    std::erase_if(running, [&](const auto& one) -> bool { return has_ended[one.first]; });
    const auto next = std::ranges::find_if(pending, is_ready);
    if (next == pending.end()) continue;
    tasks[*next](streams.back().get());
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

std::optional<TaskId> find_waiting_task(const Mix& mix, const DeviceCode& code,
                                        const std::vector<TaskId>& waiters,
                                        const std::function<Enqueue(const MixMemory&)>& whole) {
  const Dependencies dependencies = find_dependencies(mix);
  const std::vector<std::vector<TaskId>> groups = chains_with_company(dependencies, waiters);
  if (groups.empty()) return std::nullopt;

  const GraphLaunchesOnly graphs_only;
  const Stream stream = make_stream();
  const MixMemory memory(mix);
  // Loading a kernel later could wait for the one that is stuck.
  std::vector<Enqueue> tasks;
  tasks.reserve(mix.tasks.size());
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    tasks.emplace_back(prepare({"one task", {{.tasks = {id}}}}, memory, code));
  }
  const Enqueue side_by_side = whole(memory);
  const Stopwatch stopwatch;
  memory.reset(stream.get());
  side_by_side(stream.get());
  check(cudaStreamSynchronize(stream.get()), "running the graph");
  const double patience_seconds = 2 + (4 * stopwatch.seconds());

  // What host functions change is not restored, so they get only whole runs.
  const bool runs_all = std::ranges::any_of(mix.tasks, &Task::is<HostFunction>);
  for (const std::vector<TaskId>& chain : groups) {
    const std::vector<TaskId> order = order_soonest(dependencies, chain);
    memory.reset(stream.get());
    for (std::size_t i = 0; i < order.size(); ++i) {
      tasks[order[i]](stream.get());
      if (!ends_within(patience_seconds, stream.get())) {
        release(order, i, stream.get(), tasks, dependencies);
        return order[i];
      }
      if (!runs_all && order[i] == chain.back()) break;
    }
  }
  return std::nullopt;
}

}  // namespace fatkernel
