#include "harness/measure/waiting_trial.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <thread>

#include "harness/plan/side_by_side.hpp"
#include "harness/plan/staging.hpp"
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

WaitingTrial::WaitingTrial(const MixMemory& memory, const DeviceCode& code, const Enqueue& whole)
    : memory_(memory),
      dependencies_(find_dependencies(memory.mix())),
      full_edges_(without_early_edges(memory.mix(), dependencies_)) {
  // Loading a kernel later could wait for the one that is stuck.
  tasks_.reserve(dependencies_.size());
  for (TaskId id = 0; id < dependencies_.size(); ++id) {
    tasks_.emplace_back(prepare({"one task", {{.tasks = {id}}}}, memory, code));
  }
  const Stopwatch stopwatch;
  memory.reset(stream_.get());
  whole(stream_.get());
  check(cudaStreamSynchronize(stream_.get()), "running the graph");
  patience_seconds_ = 2 + (4 * stopwatch.seconds());
}

std::optional<TaskId> WaitingTrial::first_stuck(std::span<const TaskId> order, TaskId last) const {
  memory_.reset(stream_.get());
  for (std::size_t i = 0; i == 0 || order[i - 1] != last; ++i) {
    tasks_[order[i]](stream_.get());
    if (ends_within(patience_seconds_, stream_.get())) continue;
    release(order, i, stream_.get(), tasks_, dependencies_, full_edges_);
    return order[i];
  }
  return std::nullopt;
}

std::optional<TaskId> WaitingTrial::stuck_in(std::span<const TaskId> order) const {
  return first_stuck(order, order.back());
}

std::optional<TaskId> WaitingTrial::find_waiting(const std::vector<TaskId>& waiters) const {
  // What host functions change is not restored, so they get only whole runs.
  const bool runs_all = std::ranges::any_of(memory_.mix().tasks, &Task::is<HostFunction>);
  for (const std::vector<TaskId>& chain : cover_with_chains(dependencies_, waiters)) {
    const std::vector<TaskId> order = order_soonest(dependencies_, chain);
    if (const auto task = first_stuck(order, runs_all ? order.back() : chain.back())) return task;
  }
  // Branches that take a lock in turns get stuck only when they are interleaved.
  std::vector<TaskId> order(tasks_.size());
  std::iota(order.begin(), order.end(), 0);
  if (const auto task = stuck_in(order)) return task;
  const Stages levels = earliest_levels(dependencies_);
  std::ranges::stable_sort(order, {}, [&](TaskId task) { return levels[task]; });
  return stuck_in(order);
}

}  // namespace fatkernel
