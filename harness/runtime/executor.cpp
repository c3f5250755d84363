#include "harness/runtime/executor.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "harness/model/copies.hpp"
#include "harness/plan/lower.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/runtime/graph_nodes.hpp"
#include "harness/runtime/green_contexts.hpp"
#include "harness/runtime/node_copies.hpp"

namespace fatkernel {
namespace {

ExternalWork external_work(const Task& task, const MixMemory& memory) {
  const auto* call = std::get_if<LibraryCall>(&task.work);
  if (call == nullptr) return work_of_node(static_cast<cudaGraphNode_t>(task.graph_node));
  std::vector<float*> operands;
  operands.reserve(task.operands.size());
  for (const Operand& operand : task.operands) operands.push_back(memory.address(operand.range));
  const Enqueue issue = [call, operands](cudaStream_t stream) { (*call)(stream, operands); };
  // A library does not say what it launches, so its nodes can only be captured.
  return {issue, std::bind_front(capture_call, issue)};
}

struct PreparedPlan {
  PreparedPlan(const Plan& plan, Executable executable, Modules& modules)
      : partitions(GreenContext::split(plan.partition_sms)),
        loaded(std::move(executable), modules,
               [&](int partition) { return partitions.at(partition).make_stream(); }) {}

  std::vector<GreenContext> partitions;  // They outlive their streams.
  LoadedExecutable loaded;
  GraphExec instance;
};

}  // namespace

Bindings bindings_for(const MixMemory& memory, const Preparation& preparation) {
  const auto buffer = [&memory, records = preparation.records](BufferId id) {
    return id < memory.mix().buffers.size() ? memory.address<char>({id})
                                            : reinterpret_cast<char*>(records);
  };
  const auto external = [&memory](TaskId id) {
    return external_work(memory.mix().tasks[id], memory);
  };
  return {buffer, external, preparation.events};
}

ReadyPlan prepare(const Plan& plan, const MixMemory& memory, const DeviceCode& code,
                  const Preparation& preparation) {
  const LoweringOptions options{.as_graph = GraphLaunchesOnly::is_active(),
                                .traced = preparation.records != nullptr,
                                .records_events = !preparation.events.empty(),
                                .self_contained = preparation.self_contained};
  const auto prepared = std::make_shared<PreparedPlan>(
      plan, lower(memory.mix(), plan, code.backend, options), code.modules);
  prepared->loaded.bind(bindings_for(memory, preparation));
  if (prepared->loaded.executable().as_graph) {
    prepared->instance = prepared->loaded.make_instance().exec;
    return {[prepared](cudaStream_t stream) { launch_graph(prepared->instance, stream); }};
  }
  std::vector<std::size_t> granted_sms(prepared->partitions.size());
  std::ranges::transform(prepared->partitions, granted_sms.begin(), &GreenContext::granted_sms);
  return {[prepared](cudaStream_t stream) { prepared->loaded.issue(stream); },
          std::move(granted_sms), blocks_host(memory.mix(), plan)};
}

}  // namespace fatkernel
