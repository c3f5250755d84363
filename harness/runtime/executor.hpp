// Joins lowering and the runtime to a mix's memory.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/model/plan.hpp"
#include "harness/runtime/mix_memory.hpp"
#include "harness/runtime/runtime.hpp"

namespace fatkernel {

/// A back end, and the modules that have been loaded from it, with variables of their own. The back
/// end must outlive it, and it must outlive its launches.
struct DeviceCode {
  explicit DeviceCode(const Backend& source, const DeviceCode* headers = nullptr)
      : backend(source), reference(headers) {}

  struct Variable {
    Executable::Module module;
    std::string name;
    bool is_managed;
    bool starts_with_address;  ///< Of a variable or function, which differs in another context.
  };

  const Backend& backend;
  const DeviceCode* reference;  ///< If set, it runs the strategies that are `by_reference`.
  mutable Modules modules;
  std::vector<Variable> variables;  ///< Those that the mix sets or uses.
};

/// Everything that it queues starts after the work already on the stream, and later work there
/// waits for all of it. Its runs must not overlap each other.
struct ReadyPlan {
  Enqueue queue;
  std::vector<std::size_t> granted_sms{};  ///< Of each partition.
  bool blocks_host = false;                ///< Then it cannot be queued behind a gate.

  void operator()(cudaStream_t stream) const { queue(stream); }
};

/// See LoweringOptions.
struct Preparation {
  BlockRecord* records = nullptr;  ///< For a traced run.
  std::vector<cudaEvent_t> events{};
  bool self_contained = false;
};

/// For a mix's buffers, library calls and imported nodes. `memory` must outlive what is bound.
Bindings bindings_for(const MixMemory& memory, const Preparation& preparation = {});

/// Lowers, loads and binds a plan. Under GraphLaunchesOnly, every plan is replayed as a graph.
ReadyPlan prepare(const Plan& plan, const MixMemory& memory, const DeviceCode& code,
                  const Preparation& preparation = {});

}  // namespace fatkernel
