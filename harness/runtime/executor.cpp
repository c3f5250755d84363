#include "harness/runtime/executor.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "harness/model/copies.hpp"
#include "harness/runtime/capturing.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/runtime/green_contexts.hpp"
#include "harness/runtime/step_launches.hpp"

namespace fatkernel {
namespace {

/// Issues the steps one by one. Lane 0 is the caller's stream, unless it has a partition. The
/// others fork from that stream and rejoin it.
class OnStreams {
 public:
  OnStreams(const Plan& plan, std::vector<Enqueue> work)
      : partitions_(GreenContext::split(plan.partition_sms)), steps_(work.size()) {
    const auto end_of = [&](StepId id) {
      if (!steps_[id].done) steps_[id].done = make_event(cudaEventDisableTiming);
      return steps_[id].done.get();
    };
    std::map<std::size_t, StepId> last_on_side_lane;
    for (StepId id = 0; id < steps_.size(); ++id) {
      const Step& step = plan.steps[id];
      steps_[id].work = std::move(work[id]);
      steps_[id].blocking = step.blocking;
      for (const StepId earlier : step.after) steps_[id].waits.push_back(end_of(earlier));
      if (step.lane == 0 && !step.partition) continue;
      Stream& stream = side_streams_[step.lane];
      if (!stream) {
        stream = step.partition ? partitions_.at(*step.partition).make_stream() : make_stream();
        if (!fork_) fork_ = make_event(cudaEventDisableTiming);
        if (step.after.empty()) steps_[id].waits.push_back(fork_.get());
      }
      steps_[id].side_stream = stream.get();
      last_on_side_lane[step.lane] = id;
    }
    for (const auto& [lane, id] : last_on_side_lane) joins_.push_back(end_of(id));
  }

  void launch(cudaStream_t origin) const {
    if (fork_) record(fork_, origin);
    for (const ReadyStep& step : steps_) {
      cudaStream_t stream = step.side_stream != nullptr ? step.side_stream : origin;
      for (cudaEvent_t event : step.waits) {
        check(cudaStreamWaitEvent(stream, event), "ordering streams");
      }
      step.work(stream);
      if (step.done) record(step.done, stream);
      if (step.blocking) check(cudaStreamSynchronize(stream), "waiting for a blocking step");
    }
    for (cudaEvent_t event : joins_) check(cudaStreamWaitEvent(origin, event), "joining streams");
  }

  [[nodiscard]] std::vector<std::size_t> granted_sms() const {
    std::vector<std::size_t> sms(partitions_.size());
    std::ranges::transform(partitions_, sms.begin(), &GreenContext::granted_sms);
    return sms;
  }

 private:
  struct ReadyStep {
    Enqueue work;
    cudaStream_t side_stream = nullptr;
    std::vector<cudaEvent_t> waits;
    Event done;  // Only if something waits for it.
    bool blocking = false;
  };

  std::vector<GreenContext> partitions_;  // They outlive their streams.
  std::map<std::size_t, Stream> side_streams_;
  std::vector<ReadyStep> steps_;
  Event fork_;
  std::vector<cudaEvent_t> joins_;
};

/// Setting each step's dependencies by hand gives exactly the plan's edges from a single stream.
void issue_as_nodes(const Plan& plan, const std::vector<Enqueue>& work, cudaStream_t stream) {
  std::vector<std::vector<cudaGraphNode_t>> last_nodes;  // Of each step.
  std::map<std::size_t, std::vector<cudaGraphNode_t>> lane_ends;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    std::vector<cudaGraphNode_t>& nodes = lane_ends[step.lane];
    for (const StepId earlier : step.after) {
      for (cudaGraphNode_t node : last_nodes[earlier]) {
        if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
      }
    }
    continue_capture_from(stream, nodes);
    work[id](stream);
    nodes = capture_on(stream).ends;
    last_nodes.push_back(nodes);
  }
}

CapturedPlan capture_steps(const Plan& plan, std::vector<Enqueue> work) {
  const Stream stream = make_stream();
  Graph graph = capture_from(stream.get(), [&] { issue_as_nodes(plan, work, stream.get()); });
  return {std::move(work), std::move(graph)};
}

Enqueue between(StepEvents events, Enqueue work, bool captured) {
  // Without the flag a captured event would become an edge, and never fire.
  const unsigned flags = captured ? cudaEventRecordExternal : cudaEventRecordDefault;
  return [events, flags, work = std::move(work)](cudaStream_t stream) {
    check(cudaEventRecordWithFlags(events.ready, stream, flags), "marking a step's start");
    work(stream);
    check(cudaEventRecordWithFlags(events.end, stream, flags), "marking a step's end");
  };
}

}  // namespace

ReadyPlan prepare(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                  std::span<BlockRecord* const> records, std::span<const StepEvents> events) {
  std::vector<Enqueue> work = prepare_steps(plan, memory, fuser, records);
  const bool as_graph = plan.as_graph || GraphLaunchesOnly::is_active();
  for (StepId id = 0; id < events.size(); ++id) {
    if (events[id].end) work[id] = between(events[id], std::move(work[id]), as_graph);
  }
  if (as_graph) {
    CapturedPlan captured = capture_steps(plan, std::move(work));
    const bool has_priorities = std::ranges::any_of(plan.steps, &Step::urgent);
    const ReadyPlan graph =
        replay(captured.graph.get(), has_priorities ? cudaGraphInstantiateFlagUseNodePriority : 0);
    const auto tables = std::make_shared<const std::vector<Enqueue>>(std::move(captured.work));
    return {[tables, graph](cudaStream_t stream) { graph(stream); }};
  }
  const auto streams = std::make_shared<const OnStreams>(plan, std::move(work));
  return {[streams](cudaStream_t stream) { streams->launch(stream); }, streams->granted_sms(),
          blocks_host(memory.mix(), plan)};
}

CapturedPlan capture(const Plan& plan, const MixMemory& memory, const Fuser& fuser) {
  return capture_steps(plan, prepare_steps(plan, memory, fuser, {}));
}

ReadyPlan replay(cudaGraph_t graph, unsigned long long flags) {
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph, flags), "instantiating a graph");
  return {[owner = std::shared_ptr<CUgraphExec_st>(GraphExec(instance))](cudaStream_t stream) {
    check(cudaGraphLaunch(owner.get(), stream), "launching a graph");
  }};
}

}  // namespace fatkernel
