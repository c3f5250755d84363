// An Executable is a Plan with every decision made: code, nodes, edges and bytes. It is plain data,
// and holds no address of GPU memory. Exports embed this file, so it is C++17 and stands alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

struct Extent {
  unsigned x = 1, y = 1, z = 1;

  [[nodiscard]] std::size_t volume() const { return std::size_t{x} * y * z; }
};

/// What of an earlier node a later one waits for. All but `full` join two kernels.
enum class EdgeKind : std::uint8_t {
  full,               ///< Its end.
  programmatic,       ///< Every block's `launch_dependents`, or its end.
  block_start,        ///< As `programmatic`, but each block signals as it starts.
  launch_completion,  ///< The start of every block.
};

/// An input that is worth fetching ahead. Block i asks L2 for its i-th slice, which is the part
/// that the block will read if the kernel walks the input in order.
struct alignas(16) Prefetch {
  const char* address;  ///< Like the sizes, a multiple of 16.
  std::uint32_t slice_bytes;
  std::uint32_t bytes;  ///< 0 for none.
};

/// Its views are of text that its back end owns.
struct Executable {
  /// Consecutive rows of another table.
  struct Rows {
    std::size_t first, count;
  };

  struct Module {
    std::string_view cubin;
    int compute_capability;  ///< Of the cubin.
    std::string_view ptx;    ///< For any other GPU.
    Rows links;
  };

  /// A fused module's stand-in for a __device__ or __constant__ variable of another module.
  struct Link {
    std::size_t home_module;
    std::string_view variable, stand_in;
    bool by_address;  ///< The stand-in holds the variable's address, and not a copy of it.
  };

  struct Kernel {
    std::size_t module;
    std::string_view entry;
    Rows parameter_offsets;
    const void* compiled;  ///< If set, a kernel of this program, in place of the module's.
  };

  struct Launch {
    std::size_t kernel;
    Extent grid, block;
    std::size_t shared_bytes;  ///< Dynamic.
    std::size_t parameters;    ///< Where its own start in `parameters`.
    bool cooperative, high_priority;
    int carve_out_pct;  ///< -1 for the driver's choice.
    int priority;       ///< 0 for the stream's. `high_priority` overrides it.
    Extent cluster{};   ///< In blocks. A single block asks for none.
  };

  struct Address {
    std::size_t buffer, offset_bytes;
  };

  /// A copy, or a memset of `value`.
  struct Transfer {
    Address from, to;
    std::size_t bytes;
    int value;
  };

  /// Says what a node's `row` counts: `launches`, `transfers` twice, and then the events to record
  /// and the external tasks, which are both supplied when the Executable is bound.
  enum class Work : std::uint8_t { launch, copy, memset, event, external };

  struct Node {
    Work work;
    std::size_t row;
    std::size_t stream;  ///< 0 is the caller's. A graph does not use it.
    Rows edges;
    bool blocking;  ///< The host waits for its end.
  };

  struct Edge {
    std::size_t from;
    EdgeKind kind;
  };

  /// A byte of `tables`, or else of `parameters`.
  struct Place {
    bool in_tables;
    std::size_t offset;
  };

  enum class Target : std::uint8_t {
    buffer,
    prefetch,  ///< A buffer's address, at the start of a Prefetch.
    tables,    ///< The address of `tables` on the GPU. The buffer is not used.
  };

  /// A pointer that is known only once the buffers are.
  struct Relocation {
    Place at;
    Target target;
    Address address;
  };

  /// Where the arguments of one of the mix's tasks start.
  struct Arguments {
    std::size_t task;
    Place at;
  };

  bool as_graph = false;
  std::vector<Module> modules{};
  std::vector<Link> links{};
  std::vector<Kernel> kernels{};
  std::vector<std::size_t> parameter_offsets{};
  std::vector<Launch> launches{};
  std::vector<Transfer> transfers{};
  std::vector<Node> nodes{};  ///< In issue order.
  std::vector<Edge> edges{};
  std::vector<Relocation> relocations{};
  std::vector<Arguments> arguments{};
  std::vector<int> stream_partitions{};  ///< Each stream's green context, or -1.
  std::string parameters{};
  std::string tables{};  ///< Goes to GPU memory. Work queues keep their counters in it.
};

}  // namespace fatkernel
