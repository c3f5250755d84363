// The two back ends of the built-in workloads. The splicer gets their PTX, as it would a user's.
// The installed headers are the reference: they run the strategies that are `by_reference`.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/runtime/executor.hpp"

namespace fatkernel::bench {

/// A body as an ordinary kernel. `list_kernels` makes these.
struct WorkloadKernel {
  std::string name;
  const void* function;
};

struct CompiledBody {
  std::string name;
  std::size_t argument_bytes;
  std::size_t static_shared_bytes;
  bool returns_before_barrier;
  bool uses_read_only_cache;
};

/// The headers' kernels for one set of bodies. `compile_group` makes it.
struct CompiledGroup {
  struct Forms {
    const void* plain;
    const void* traced;
  };

  std::vector<CompiledBody> bodies;
  Forms grid;
  Forms queue;
};

/// How far a traced body stands behind its BlockRecord pointer.
inline constexpr std::size_t traced_body_offset = 16;

class WorkloadCode {
 public:
  /// The kernels' PTX must be built in by fatkernel_embed_ptx. A reference launch uses the cheapest
  /// group that holds its kernels.
  WorkloadCode(std::vector<WorkloadKernel> kernels, std::vector<CompiledGroup> groups);
  ~WorkloadCode();

  /// Assembles the kernels when a kind of GPU first needs them.
  const DeviceCode& on_current_device();

 private:
  struct Assembled;

  std::vector<WorkloadKernel> kernels_;
  std::vector<CompiledGroup> groups_;
  std::map<int, std::unique_ptr<Assembled>> by_capability_;
};

/// A function, so that listing the experiments needs no GPU.
using FindCode = const DeviceCode& (*)();

/// For all the built-in kernels.
const DeviceCode& builtin_code();

/// One for each register budget, so that a fat kernel pays for the bodies that it runs and not for
/// those that merely exist. They are in two files that compile side by side.
std::vector<CompiledGroup> vector_groups();
std::vector<CompiledGroup> robot_groups();

}  // namespace fatkernel::bench
