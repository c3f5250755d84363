// The liberties that PTX leaves the assembler with floating-point arithmetic, and how to write out
// each way of taking them.
//
// A `mul`, `add` or `sub` with no rounding modifier may be merged with its neighbour: a sum with
// the product or approximate quotient that feeds it, or a comparison with the sum that it tests.
// With `.rn` it is not, short of `merges_despite_rn`, and `fma.rn` always rounds once.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "harness/ptx/ptx.hpp"

namespace fatkernel::ptx {

/// Whether it is floating-point arithmetic with no rounding modifier.
bool leaves_rounding_open(const Statement& statement);

/// Whether ptxas may merge two of its statements whatever their modifiers: a packed f32x2 product
/// with a sum, or an approximate quotient with a scaling by 1/8 to 8.
bool merges_despite_rn(const Function& function);

/// Gives such statements `.rn`, until none is left that could be merged with another.
void close_rounding(Function& function);

/// ptxas also squares x in place of |x| if the product is open. This does so too, and says whether
/// it changed anything.
bool square_without_abs(Function& function);

/// A statement, the consumer, with the one that gives it an operand merged into it.
struct Contraction {
  std::size_t producer = 0;  ///< An index into the function's body.
  std::size_t operand = 0;   ///< Which of the consumer's operands the producer gives.
  bool negated = false;      ///< Whether that value is subtracted.
  bool second_takes_sign =
      false;  ///< If so, which factor is negated. Only the code's bytes differ.
};

/// A statement that the assembler may or may not merge with a producer.
struct ContractionSite {
  std::size_t function = 0;  ///< An index into a kernel's functions.
  std::size_t consumer = 0;
  /// The likeliest first. The empty one stands for no merging.
  std::vector<std::optional<Contraction>> ways{};
};

std::vector<ContractionSite> find_contraction_sites(std::span<const Function> functions);

/// Copies of the functions, in which site i is written out in the way numbered `choices[i]`. The
/// sites that have no choice, and all other statements, keep their liberty.
///
/// ptxas unrolls a loop by its length before any merging. If `padded`, each `fma` gets two
/// negations that cancel later, so that it counts for as much as the pair that it replaces.
std::vector<Function> write_out(std::span<const Function> functions,
                                std::span<const ContractionSite> sites,
                                std::span<const std::size_t> choices, bool padded);

}  // namespace fatkernel::ptx
