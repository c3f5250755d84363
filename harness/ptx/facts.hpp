// What a kernel's PTX shows about how it may be run. Whatever is not known to be safe is refused.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/model/mix.hpp"
#include "harness/ptx/ptx.hpp"

namespace fatkernel::ptx {

/// The pointers are into the module.
struct KernelFacts {
  /// Why it cannot be fused, as a phrase such as "it synchronises the whole grid". Empty if it can.
  std::string refusal{};
  std::string no_loop{};         ///< As in KernelTraits.
  std::string no_early_start{};  ///< Likewise.
  bool cooperative = false;      ///< It needs a cooperative launch.
  bool polls = false;            ///< It may wait for another block, kernel or the host.
  bool prints = false;
  bool uses_textures = false;  ///< Or surfaces.
  /// Whether `functions` are not the module's, but copies from `pin_rounding`.
  bool is_pinned = false;
  bool takes_variables = false;  ///< Likewise, for copies from `bind_variables`.
  bool reads_dynamic_shared_size = false;
  bool threads_cooperate = false;  ///< Through shared memory, barriers or warps' exchanges.
  /// The entry, and then the defined functions that it reaches.
  std::vector<const Function*> functions{};
  std::vector<const Function*> externals{};  ///< Such as vprintf.
  /// The module's variables that those functions name, in any state space.
  std::vector<const Variable*> variables{};
  /// The user's __device__ variables among them, and those that their initial values point to.
  std::vector<const Variable*> device_variables{};

  std::size_t max_threads = 1024;  ///< Per block, by its launch bounds.
  std::optional<Extent> required_block{};
  Extent cluster{};  ///< Its grid must be a multiple of this.

  void refuse(const std::string& reason) { refusal = no_loop = no_early_start = reason; }
};

KernelFacts examine(const Module& module, const Function& entry);

/// Whether the instruction waits for other threads of its warp or block.
bool synchronises(const Statement& statement);

/// Whether some threads of a block may skip such an instruction that others reach. Alone that is
/// legal if they exit, since nothing waits for a thread that has. It errs towards yes.
bool may_skip_synchronisation(const Function& entry);

/// Whether a loop ends on a read of global memory that it repeats, and so may be waiting for
/// another block, kernel or the host. The entry comes first, and then its helpers.
///
/// Some loops get somewhere by themselves and do not count: one that reads another address in each
/// turn, one whose atomic draws a ticket, probes a table or retries a compare-and-swap with the
/// value that it read, and one that rereads a bound with an ordinary load to compare its own
/// counter with.
bool polls_global_memory(std::span<const Function* const> functions);

/// The first reason why the kernel cannot be spliced, or else nothing. It reads `functions`,
/// `externals`, `variables`, `cooperative` and `polls`.
std::string find_refusal(const Module& module, const KernelFacts& kernel);

}  // namespace fatkernel::ptx
