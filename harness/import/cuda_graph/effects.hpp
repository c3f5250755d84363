// What each node of a graph reads and writes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fatkernel/graph.hpp>

#include "harness/import/cuda_graph/snapshot.hpp"
#include "harness/model/edges.hpp"
#include "harness/splice/program.hpp"

namespace fatkernel {

using FindAllocation = std::function<std::optional<Allocation>(std::uintptr_t address)>;

/// What a graph's pointers point into, and what its owner has promised about that.
class KnownMemory {
 public:
  struct Area {
    AddressRange range{};
    bool is_promised = false;  ///< Kernels that get a pointer into it stay within it.
    bool on_host = false;
    bool is_named = false;
  };

  /// Throws InputError, naming the buffer, if one of the options' cannot be right.
  KnownMemory(const GraphOptions& options, FindAllocation find_allocation);

  /// The named buffers, in the given order, as borrowed ones.
  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
  [[nodiscard]] bool has_promises() const { return vouched_ || !buffers_.empty(); }

  /// The named buffer that holds `address`, or else the allocation.
  [[nodiscard]] std::optional<Area> area_at(std::uintptr_t address) const;
  [[nodiscard]] std::vector<BufferId> buffers_in(const AddressRange& range) const;
  /// Whether named buffers hold all of it.
  [[nodiscard]] bool is_named(const AddressRange& range) const;

 private:
  [[nodiscard]] AddressRange range_of(BufferId id) const;
  [[nodiscard]] Buffer borrow(const NamedBuffer& named, std::size_t place) const;

  FindAllocation find_allocation_;
  bool vouched_;
  std::vector<Buffer> buffers_;
  std::map<std::uintptr_t, BufferId> by_end_;
};

struct Effects {
  struct Use {
    AddressRange range{};
    bool reads = false;
    bool writes = false;
    bool is_unsaved = false;  ///< It is seen to write here, and tuning could not restore that.
  };

  std::vector<Use> uses{};
  bool is_complete = false;  ///< Whether it touches nothing else.
  /// Why it keeps its order with every other node, as a phrase. Empty if its uses decide that.
  std::string why_ordered{};
  /// It writes host memory, where the host may take that as a sign that all before it has ended.
  bool is_visible = false;
};

/// Finding edges takes up to a few seconds and 512 MiB here.
inline constexpr std::size_t max_reordered_nodes = 32768;

/// The fewest edges that keep conflicting nodes in the given order. If their ranges overlap too
/// often to work that out, the result ends early.
Dependencies needed_edges(const Dependencies& given, std::span<const Effects> effects);

/// One for each node. `mix` has the nodes' tasks, and `program` their rewritable kernels.
std::vector<Effects> find_effects(const GraphSnapshot& graph, const Mix& mix,
                                  const PtxProgram& program, const KnownMemory& memory);

}  // namespace fatkernel
