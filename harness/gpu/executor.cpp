#include "harness/gpu/executor.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "harness/gpu/green_contexts.hpp"
#include "harness/gpu/step_launches.hpp"
#include "harness/model/copies.hpp"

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

/// Captures the steps once. Setting each step's dependencies by hand gives exactly the plan's edges
/// from a single stream.
class AsGraph {
 public:
  AsGraph(const Plan& plan, std::vector<Enqueue> work) : work_(std::move(work)) {
    const Stream stream = make_stream();
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "starting a capture");
    cudaGraph_t captured = nullptr;
    try {
      capture(plan, stream.get());
    } catch (...) {
      cudaStreamEndCapture(stream.get(), &captured);
      Graph(captured).reset();
      throw;
    }
    check(cudaStreamEndCapture(stream.get(), &captured), "ending a capture");
    const Graph graph(captured);
    cudaGraphExec_t instance = nullptr;
    const bool has_priorities = std::ranges::any_of(plan.steps, &Step::urgent);
    check(cudaGraphInstantiate(&instance, graph.get(),
                               has_priorities ? cudaGraphInstantiateFlagUseNodePriority : 0),
          "instantiating a graph");
    instance_.reset(instance);
  }

  void launch(cudaStream_t stream) const {
    check(cudaGraphLaunch(instance_.get(), stream), "launching a graph");
  }

 private:
  void capture(const Plan& plan, cudaStream_t stream) const {
    std::vector<std::vector<cudaGraphNode_t>> last_nodes;  // Of each step.
    std::map<std::size_t, std::vector<cudaGraphNode_t>> lane_ends;
    for (StepId id = 0; id < plan.steps.size(); ++id) {
      const Step& step = plan.steps[id];
      std::vector<cudaGraphNode_t>& nodes = lane_ends[step.lane];
      for (const StepId earlier : step.after) {
        nodes.insert(nodes.end(), last_nodes[earlier].begin(), last_nodes[earlier].end());
      }
      check(cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                                cudaStreamSetCaptureDependencies),
            "setting a node's dependencies");
      work_[id](stream);
      cudaStreamCaptureStatus status{};
      const cudaGraphNode_t* ends = nullptr;
      std::size_t count = 0;
      check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &ends, nullptr, &count),
            "reading a capture");
      nodes.assign(ends, ends + count);
      last_nodes.push_back(nodes);
    }
  }

  std::vector<Enqueue> work_;  // Owns the tables that the graph's kernels read.
  GraphExec instance_;
};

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
  for (StepId id = 0; id < events.size(); ++id) {
    if (events[id].end) work[id] = between(events[id], std::move(work[id]), plan.as_graph);
  }
  if (plan.as_graph) {
    const auto graph = std::make_shared<const AsGraph>(plan, std::move(work));
    return {[graph](cudaStream_t stream) { graph->launch(stream); }};
  }
  const auto streams = std::make_shared<const OnStreams>(plan, std::move(work));
  return {[streams](cudaStream_t stream) { streams->launch(stream); }, streams->granted_sms(),
          blocks_host(memory.mix(), plan)};
}

}  // namespace fatkernel
