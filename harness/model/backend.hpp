// A back end turns kernels' names into launches, alone or fused. It makes no launch itself.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <fatkernel/dispatch.hpp>

#include "harness/model/dependencies.hpp"

namespace fatkernel {

/// What a kernel takes when launched alone, and the ways in which it must not be run. Each reason
/// is empty if that way is safe.
struct KernelTraits {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
  std::string no_loop{};         ///< Why a block cannot run it and then go on to other work.
  std::string no_early_start{};  ///< Why its launch cannot begin before its inputs are written.
  /// Its blocks wait for each other, so nothing may cut the number that run at once.
  bool needs_whole_gpu = false;
  std::size_t fused_padding_bytes = 0;  ///< The shared memory that it takes in addition when fused.
  bool tracing_may_change_bits = false;  ///< Its traced form is not known to round as it does.
  bool threads_cooperate = false;        ///< Through shared memory, barriers or warps' exchanges.
};

/// What every block of a fat kernel pays, or why there is no such kernel.
struct FusionCost {
  std::string refusal{};  ///< Empty if the kernels can be fused.
  int registers = 0;
  std::size_t max_block_threads = 0;
  int looping_registers = 0;  ///< See Step::keeps_loop_state.
  int chain_registers = 0;    ///< For Form::chains.
};

struct Footprint;  // footprint.hpp

using Launches = std::span<const KernelLaunch* const>;

/// A fused launch whose blocks each run some block chains, in rounds with a barrier between them.
struct BlockChains {
  /// What a group of threads runs in a round: a block of a task.
  struct Item {
    std::uint32_t task = 0;
    std::uint32_t block = ~0U;
    std::uint8_t stride = 0;  ///< Added to `block` for each further block of the run.
    std::uint8_t piece = 0;

    [[nodiscard]] bool is_idle() const { return block == ~0U; }
  };
  /// Neighbouring blocks of the launch that differ only by strides.
  struct Run {
    std::uint32_t blocks = 0;
    std::vector<Item> items{};  ///< Round by round, with one for each group.
  };

  std::size_t width = 1;          ///< As in Step.
  std::size_t piece_threads = 0;  ///< Likewise.
  std::vector<Run> runs{};
  bool table_in_parameters = false;  ///< As in Grid.

  [[nodiscard]] std::size_t blocks() const {
    std::size_t count = 0;
    for (const Run& run : runs) count += run.blocks;
    return count;
  }
};

/// The half of a back end that strategies see.
class FusionCosts {
 public:
  virtual ~FusionCosts() = default;

  /// Throws InputError if there is no such kernel.
  [[nodiscard]] virtual KernelTraits traits(const std::string& kernel) const = 0;
  [[nodiscard]] virtual FusionCost fusion_cost(const std::set<std::string>& kernels) const = 0;
  /// Whether its kernels can take part in programmatic dependent launch, and prefetch.
  [[nodiscard]] virtual bool overlaps_launches() const = 0;
  /// Whether a step may have a coarsening, or block chains.
  [[nodiscard]] virtual bool coarsens() const { return false; }
  /// How many of the first tasks fit in one grid whose table is among its parameters.
  [[nodiscard]] virtual std::size_t most_in_parameters(Launches tasks, bool /*prefetch*/) const {
    return tasks.size();
  }
  /// Whether the table of these chains fits among the parameters.
  [[nodiscard]] virtual bool fits_parameters(Launches /*tasks*/, const BlockChains& /*chains*/,
                                             bool /*prefetch*/) const {
    return true;
  }
  /// Null if it cannot tell. The footprint's pointers are the launch's `pointer_offsets`.
  [[nodiscard]] virtual std::shared_ptr<const Footprint> footprint_of(
      const KernelLaunch& /*launch*/) const {
    return nullptr;
  }
};

inline constexpr std::size_t prefetches_per_task = 4;

/// A kernel's half of programmatic dependent launch, and prefetching. All of it needs sm_90.
struct Prologue {
  bool prefetch = false;
  bool release_first = false;  ///< The next launch may start once all of this one's blocks have.
  bool wait_first = false;     ///< Bodies wait for the previous launch to end.
  bool wait_last = false;      ///< Bodies do not wait, but this launch ends after the previous one.

  [[nodiscard]] bool empty() const {
    return !prefetch && !release_first && !wait_first && !wait_last;
  }
};

/// What a traced block writes. Each warp stores the end as it leaves, and the last store stands. A
/// kernel that runs alone stores the rest then too, since loading the address would delay its
/// start. Times are readings of %globaltimer.
struct alignas(16) BlockRecord {
  static constexpr int start_shift = 5;  ///< The clock's step is at least 32 ns.

  std::uint32_t start_steps;  ///< The low bits, which serve for blocks of up to 68 s.
  std::uint32_t sm;
  std::uint64_t end_ns;

  [[nodiscard]] std::uint64_t start_ns() const {
    const auto steps = static_cast<std::int32_t>((end_ns >> start_shift) - start_steps);
    // Another warp's store may stand last, with a reading from just before the start.
    return end_ns - (static_cast<std::uint64_t>(std::max(steps, 0)) << start_shift);
  }
};

/// What a launch does besides its tasks' work.
struct Additions {
  Prologue prologue{};
  bool traced = false;
};

/// A fused launch of independent tasks, whose blocks find their work from blockIdx.
struct Grid {
  std::uint8_t coarsening = 1;
  bool table_in_parameters = false;  ///< Then the launch reads no memory that needs an owner.
};

/// A fused launch whose blocks take their work from an atomic queue.
struct WorkQueue {
  Dependencies order{};  ///< The edges among its tasks. Empty for none.
  /// For a persistent kernel, its blocks, or 0 for all that fit.
  std::optional<std::uint32_t> persistent_blocks{};
};

struct Fusion {
  std::variant<Grid, WorkQueue, BlockChains> schedule{};
  Dispatch dispatch = Dispatch::automatic;
};

struct KernelResources {
  int registers = 0;
  std::size_t static_shared_bytes = 0;
};

/// An assembled module.
struct Binary {
  /// As Executable::Link.
  struct Link {
    const Binary* home = nullptr;
    std::string variable{}, stand_in{};
    bool by_address = false;
  };

  std::string ptx{};
  int compute_capability = 0;
  std::string cubin{};
  std::map<std::string, KernelResources> entries{};
  std::vector<Link> links{};

  [[nodiscard]] Executable::Module module() const { return {cubin, compute_capability, ptx, {}}; }
};

/// A kernel launch, short of the addresses in it.
struct LaunchImage {
  /// Offsets in `table`, or in `parameters` if there is no table.
  struct TaskPlaces {
    std::size_t arguments = 0;
    std::size_t records = 0;                  ///< Of a BlockRecord pointer, if traced.
    std::optional<std::size_t> prefetches{};  ///< Of `prefetches_per_task` empty ones.
  };

  const Binary* binary = nullptr;  ///< Owned by the back end.
  std::string entry{};
  const void* compiled = nullptr;  ///< In place of those two, a kernel of this program.
  Extent grid{};
  Extent block{};
  std::size_t shared_bytes = 0;  ///< Dynamic.
  bool cooperative = false;
  bool may_pad = true;  ///< Not if the kernel would notice more dynamic shared memory.

  std::vector<std::byte> parameters{};
  std::vector<std::size_t> parameter_offsets{};  ///< Where in those each parameter starts.
  /// What a fused launch reads from GPU memory. It needs no reset between launches.
  std::vector<std::byte> table{};
  /// The places in `parameters` of 64-bit offsets, to which the table's address must be added.
  std::vector<std::size_t> table_pointers{};
  std::vector<TaskPlaces> tasks{};
};

/// Its functions throw InputError for arguments that are not their kernel's size.
class Backend : public FusionCosts {
 public:
  [[nodiscard]] virtual LaunchImage alone(const KernelLaunch& task, Additions additions) const = 0;
  /// Requires that `fusion_cost` accepts the kernels.
  [[nodiscard]] virtual LaunchImage fused(Launches tasks, const Fusion& fusion,
                                          Additions additions) const = 0;
  /// Sets `count` elements of 2, 4 or 8 bytes. Its first argument is their address.
  [[nodiscard]] virtual LaunchImage fill(std::size_t count, std::size_t element_bytes,
                                         std::uint64_t bits) const = 0;
  /// The time spent so far on making machine code. It is no part of a tuner's budget, or the plan
  /// that wins would depend on what was cached.
  [[nodiscard]] virtual double assembling_seconds() const { return 0; }
};

}  // namespace fatkernel
