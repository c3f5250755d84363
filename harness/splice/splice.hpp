// Any number of unmodified kernels as one entry, whose blocks find their tasks in a dispatch table.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <fatkernel/detail/queue.hpp>

#include "harness/splice/body.hpp"

namespace fatkernel::ptx {

inline constexpr const char* spliced_entry = "fatkernel_spliced";

/// The shared memory of a queue's own, unless a body needs a greater alignment.
inline constexpr std::size_t claim_bytes = 32;

/// The values of a spliced entry's parameters. A grid reads only the table of the queue. A table
/// that is among the parameters follows them.
struct SplicedValues {
  PrologueValues prologue;
  detail::QueueView queue;
  alignas(detail::alignment) std::uint32_t index_shift;  ///< For a table among the parameters.
  // For chains. The table's ranges are their runs, and its entries their items.
  std::uint32_t group_shared_bytes;
  std::uint32_t warmed_bytes;  ///< Of the table, which each block first loads into L1.
};

std::vector<AddedParameter> spliced_parameters(Variant variant);

/// A variable that bodies use, with the module that it is from.
struct UsedVariable {
  std::size_t module;
  const Variable* variable;

  friend bool operator==(const UsedVariable&, const UsedVariable&) = default;
};

/// Those in global and constant memory, each once.
std::vector<UsedVariable> used_variables(std::span<const Body> bodies);

/// A module. Tasks name their bodies by their places in `bodies`. `max_registers` is 0 for the
/// assembler's own choice.
std::string splice(std::span<const Body> bodies, Variant variant, const std::string& target,
                   int max_registers);

}  // namespace fatkernel::ptx
