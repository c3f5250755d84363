#include "harness/gpu/executor.hpp"

#include <cstring>
#include <map>
#include <memory>
#include <utility>

namespace fatkernel {
namespace {

std::vector<float*> addresses(const Task& task, const MixMemory& memory) {
  std::vector<float*> result;
  result.reserve(task.operands.size());
  for (const Operand& operand : task.operands) result.push_back(memory.address(operand.range));
  return result;
}

Enqueue prepare_step(const Step& step, const MixMemory& memory, const Fuser& fuser,
                     std::span<BlockRecord* const> records) {
  const std::vector<Task>& tasks = memory.mix().tasks;
  const Task& first = tasks.at(step.tasks.at(0));
  if (const auto* call = std::get_if<LibraryCall>(&first.work); call != nullptr && !step.fused()) {
    return [call, operands = addresses(first, memory)](cudaStream_t s) { (*call)(s, operands); };
  }
  std::vector<BoundLaunch> bound;
  for (const TaskId id : step.tasks) {
    const auto& launch = std::get<KernelLaunch>(tasks.at(id).work);
    bound.push_back({&launch, launch.arguments, records.empty() ? nullptr : records[id]});
    const std::vector<float*> operands = addresses(tasks[id], memory);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      std::memcpy(&bound.back().arguments[launch.pointer_offsets[i]],
                  static_cast<const void*>(&operands[i]), sizeof(float*));
    }
  }
  return step.fused() ? fuser.fused(bound, step.dispatch) : fuser.alone(bound.front());
}

/// Issues the steps one by one. Lane 0 is the caller's stream; the others fork from it and rejoin.
class OnStreams {
 public:
  OnStreams(const Plan& plan, std::vector<Enqueue> work) : steps_(work.size()) {
    const auto end_of = [&](StepId id) {
      if (!steps_[id].done) steps_[id].done = make_event(cudaEventDisableTiming);
      return steps_[id].done.get();
    };
    std::map<std::size_t, StepId> last_on_side_lane;
    for (StepId id = 0; id < steps_.size(); ++id) {
      const Step& step = plan.steps[id];
      steps_[id].work = std::move(work[id]);
      for (const StepId earlier : step.after) steps_[id].waits.push_back(end_of(earlier));
      if (step.lane == 0) continue;
      Stream& stream = side_streams_[step.lane];
      if (!stream) {
        stream = make_stream();
        if (!fork_) fork_ = make_event(cudaEventDisableTiming);
        if (step.after.empty()) steps_[id].waits.push_back(fork_.get());
      }
      steps_[id].side_stream = stream.get();
      last_on_side_lane[step.lane] = id;
    }
    for (const auto& [lane, id] : last_on_side_lane) joins_.push_back(end_of(id));
  }

  void launch(cudaStream_t origin) const {
    if (fork_) check(cudaEventRecord(fork_.get(), origin), "forking streams");
    for (const ReadyStep& step : steps_) {
      cudaStream_t stream = step.side_stream != nullptr ? step.side_stream : origin;
      for (cudaEvent_t event : step.waits) {
        check(cudaStreamWaitEvent(stream, event), "ordering streams");
      }
      step.work(stream);
      if (step.done) check(cudaEventRecord(step.done.get(), stream), "ordering streams");
    }
    for (cudaEvent_t event : joins_) check(cudaStreamWaitEvent(origin, event), "joining streams");
  }

 private:
  struct ReadyStep {
    Enqueue work;
    cudaStream_t side_stream = nullptr;
    std::vector<cudaEvent_t> waits;
    Event done;  // Only if something waits for it.
  };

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
    check(cudaGraphInstantiate(&instance, graph.get()), "instantiating a graph");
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

template <class Runner>
Enqueue run_with(const Plan& plan, std::vector<Enqueue> work) {
  const auto runner = std::make_shared<const Runner>(plan, std::move(work));
  return [runner](cudaStream_t stream) { runner->launch(stream); };
}

}  // namespace

Enqueue prepare(const Plan& plan, const MixMemory& memory, const Fuser& fuser,
                std::span<BlockRecord* const> records) {
  std::vector<Enqueue> work;
  work.reserve(plan.steps.size());
  for (const Step& step : plan.steps) work.push_back(prepare_step(step, memory, fuser, records));
  return plan.as_graph ? run_with<AsGraph>(plan, std::move(work))
                       : run_with<OnStreams>(plan, std::move(work));
}

}  // namespace fatkernel
