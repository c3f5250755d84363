// What the recorder is told of a program's calls, and what it may ask of the GPU, free of CUDA's
// types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/model/errors.hpp"
#include "harness/record/recording.hpp"

namespace fatkernel::record {

/// The GPU did not finish in time, so no later wait is worth trying.
struct TimeoutError : InputError {
  using InputError::InputError;
};

struct StreamKey {
  enum class Kind : std::uint8_t {
    legacy,    ///< The default stream, which is ordered with every blocking one.
    blocking,  ///< Also a thread's own default stream.
    non_blocking,
  };
  std::uint64_t id = 0;
  Kind kind = Kind::non_blocking;
  void* handle = nullptr;
};

/// Memory that the GPU can reach.
struct Mapping {
  enum class Kind : std::uint8_t {
    device,
    chunk,  ///< Of a reserved range of addresses, which may go on in the next chunk.
    pinned,
    managed,
    shared,   ///< With another process.
    scratch,  ///< A graph's own allocation, which cannot be read from outside it.
  };
  AddressRange range{};
  Kind kind = Kind::device;
  std::uint64_t id = 0;  ///< Unlike its address, never used again.
};

struct ModuleCode {
  struct Variable {
    std::string name;
    AddressRange range;
    bool is_managed;
  };
  std::string image{};
  std::vector<Variable> variables{};
};

struct KernelCode {
  std::shared_ptr<const ModuleCode> module{};
  Kernel kernel{};  ///< Without its name and its module's number.
  std::vector<std::size_t> parameter_sizes{};
};

/// Rows of bytes, in layers.
struct Box {
  std::uintptr_t address = 0;
  std::size_t row_pitch = 0, layer_pitch = 0;
};
struct BoxSize {
  std::size_t row_bytes = 0, rows = 1, layers = 1;
};

struct LaunchCall {
  void* function = nullptr;
  LaunchShape shape{};
  Bytes arguments{};
};
struct CopyCall {
  Box from{}, to{};
  BoxSize size{};
};
struct FillCall {
  Box to{};
  BoxSize size{};
  std::size_t width = 1;
  std::uint32_t bits = 0;
};

struct Operation {
  /// An empty one only passes its edges on.
  std::variant<std::monostate, LaunchCall, CopyCall, FillCall> call{};
  std::vector<std::size_t> after{};         ///< Others of the same Work, in any order.
  std::vector<std::size_t> programmatic{};  ///< As in RecordedTask.
};

/// What one call queues: a launch, a copy, a memset or a whole graph.
struct Work {
  std::vector<Operation> operations{};
  StreamKey stream{};
  void* context = nullptr;
  std::string obstacle{};  ///< Why it cannot be replayed, as a phrase that starts with a verb.
  bool is_graph = false;
  bool is_synchronous = false;        ///< As cudaMemcpy is.
  bool is_programmatic = false;       ///< It may start before the end of its stream's last kernel.
  bool waits_for_events = false;      ///< It is a graph with such nodes.
  bool calls_host = false;            ///< It is a graph with host nodes.
  std::vector<const void*> events{};  ///< Those that a graph records.
  std::vector<AddressRange> allocations{};  ///< A graph's own.
};

/// Its functions throw InputError with the cause.
class Gpu {
 public:
  virtual ~Gpu() = default;

  /// The context that the others then work in. Returns the GPU's name and compute capability.
  virtual std::pair<std::string, int> enter(void* context) = 0;
  /// For the work that is queued so far, in one stream or else in all.
  virtual void wait(const StreamKey* stream) = 0;
  /// From any kind of memory, without waiting for other work.
  virtual void read(std::uintptr_t address, std::span<std::byte> into) = 0;
  /// Asks the driver of memory whose allocation was not seen.
  virtual std::optional<Mapping> find(std::uintptr_t address) = 0;
  /// It gives the same object for as long as the function is loaded.
  virtual std::shared_ptr<const KernelCode> code_of(void* function) = 0;
};

}  // namespace fatkernel::record
