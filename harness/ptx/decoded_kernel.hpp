// A kernel in a form that the host can step through quickly. Only integers have values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

/// An index into a thread's values. Constants have one too. The first twelve are the x, y and z of
/// %tid, %ntid, %ctaid and %nctaid.
using Slot = std::uint32_t;

struct Operation {
  // clang-format off
  enum class Code : std::uint8_t {
    unknown, copy, add, sub, mul, mul_high, mad, div, rem, min, max, bit_and, bit_or, bit_xor,
    bit_not, neg, shl, shr, select, equal, unequal, less, less_equal, greater, greater_equal,
    argument, load, cached_load, store, atomic, barrier, branch, call, leave
  };
  // clang-format on

  Code code = Code::unknown;
  std::uint8_t bits = 64;  ///< Of its operands.
  std::uint8_t result_bits = 64;
  bool is_signed = false;
  std::uint8_t bytes = 0;    ///< That it moves to or from global memory.
  std::uint16_t cycles = 0;  ///< Until its result is there.
  std::optional<Slot> guard{};
  bool guard_negated = false;
  std::vector<Slot> results{};
  std::vector<Slot> inputs{};  ///< For an access, first the address's base.
  std::int64_t offset = 0;     ///< Of an access from that base, or of an argument among the others.
  /// Of a branch or a call.
  std::size_t target = 0;
  /// What a branch does if its condition is not known: it stays in its loop, or goes the longer
  /// way.
  bool presumed_taken = false;
  bool is_in_loop = false;
};

struct DecodedKernel {
  std::vector<Operation> operations{};                         ///< The entry's first.
  std::vector<std::optional<std::uint64_t>> initial_values{};  ///< One for each slot.
};

/// The kernel must have no refusal.
DecodedKernel decode(const KernelFacts& kernel);

}  // namespace fatkernel::ptx
