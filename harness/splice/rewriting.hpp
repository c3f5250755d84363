// What the splicer and the maker of standalone forms have in common.
#pragma once

#include <compare>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/backend.hpp"
#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

/// CUDA's limit on all of a kernel's parameters.
inline constexpr std::size_t max_parameter_bytes = 32764;

/// One of the forms in which kernels are built, alone or spliced.
struct Variant {
  bool queue = false;  ///< Blocks take work from an atomic queue. Only when spliced.
  bool prologue = false;
  bool traced = false;
  /// Nothing is read through the read-only cache, since inputs may be written during the launch.
  bool coherent = false;
  bool coarse = false;  ///< A block runs several of its task's. Only for a spliced grid.
  /// Each of its turns prefetches, and starts from the record. In chains, each round does.
  bool fetches_ahead = false;
  bool chains = false;  ///< Its blocks run block chains. Only when spliced.
  bool packed = false;  ///< Each of those has several groups of threads.
  bool cut = false;     ///< Its items are pieces of blocks. Only for chains.
  bool flat = false;    ///< All its tasks' grids and blocks have one dimension. Only for chains.
  bool takes_variables = false;  ///< As in KernelFacts. Only when alone.
  /// The size of the parameter that holds a grid's table, or 0 if that is in global memory.
  std::size_t table_bytes = 0;

  friend auto operator<=>(const Variant&, const Variant&) = default;
};

/// A parameter that the snippets read, and where its value stands among a launch's bytes.
struct AddedParameter {
  std::string_view name;
  std::size_t offset;
  std::size_t bytes;
  bool points_into_table = false;
};

std::vector<std::string> declarators_of(const std::vector<AddedParameter>& parameters);

struct PrologueValues {
  std::size_t prefetches;  ///< Where in the table they start.
  Prologue flags;
};

/// For PrologueValues that stand at `offset`.
std::vector<AddedParameter> prologue_parameters(std::size_t offset);

/// From snippets.ptx.in, one after the other.
std::string snippets(std::initializer_list<std::string_view> names);

/// Puts the instruction that reads a table, such as `ld.param`, into text made of snippets.
std::string with_table_loads(std::string_view text, std::string_view load);

/// The first lines of a module that holds the snippets, and code of this PTX version.
std::string print_header(std::string_view target, int version);

/// A function's kind, results, name and parameters, with more parameters after its own.
std::string print_head(const Function& function, std::string_view name,
                       const std::vector<std::string>& more_parameters);
std::string print_directives(const Function& function);

bool uses_read_only_cache(const KernelFacts& kernel);
/// Turns a load through the read-only cache into an ordinary one, and leaves all else.
void make_coherent(Statement& statement);

/// Turns an entry's `ret` or `exit` into a jump to `fk$leave`, and leaves all else.
void leave_by_label(Statement& statement);

/// A kernel's own programmatic dependent launch suits only the neighbours that its author gave it,
/// so a rewritten kernel has the plan's in its place.
inline bool is_own_launch_control(const Statement& statement) {
  return statement.is("griddepcontrol");
}

}  // namespace fatkernel::ptx
