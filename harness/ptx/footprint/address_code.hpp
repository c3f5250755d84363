// A kernel as a few integer operations, with its helpers inlined. All that its addresses do not
// depend on is then sliced away.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx::address {

/// What a value counts from.
enum class Base : std::uint8_t {
  number,
  wild,       ///< Not known, and perhaps the distance between two pointers.
  hidden,     ///< Shared or constant memory, or a literal: nothing that another launch can write.
  frame,      ///< The thread's local memory, or a call's parameter.
  arguments,  ///< The kernel's parameters.
  pointer,    ///< One of the launch's pointers.
  variable,   ///< One of KernelFacts::device_variables. Only constants have this.
  low_bits,   ///< Something of which only the remainder by `known_alignment` is known.
};

struct Constant {
  Base base = Base::wild;
  std::uint64_t value = 0;
  std::uint32_t variable = 0;
};

/// A register, or an index into AddressCode::constants with `constant_mark` added. Local memory and
/// each call's parameters have a register too, which stands for their contents in slicing.
using Slot = std::uint32_t;
inline constexpr Slot constant_mark = 1U << 31;
inline constexpr Slot no_slot = ~0U;
/// The first registers: x, y and z of each, and then two single ones.
inline constexpr Slot tid = 0, ntid = 3, ctaid = 6, nctaid = 9, laneid = 12, local_memory = 13;
inline constexpr Slot fixed_slots = 14;

struct Op {
  // clang-format off
  enum class Code : std::uint8_t {
    unknown, copy, extend, add, sub, mul, mul_high, div, rem, min, max, shl, shr,
    bit_and, bit_or, bit_xor, select, equal, less,
    load,   ///< The value at in[0], if that is among the arguments or in the frame in[1].
    store,  ///< Puts in[1] at in[0], if that may be in the frame `to`.
    read, write,  ///< Of global memory at in[0], if it is that.
    branch, jump, end
  };
  // clang-format on

  Code code = Code::unknown;
  Slot to = no_slot;
  std::array<Slot, 3> in{no_slot, no_slot, no_slot};
  std::uint8_t bits = 64;  ///< Of its operands, and 1 for predicates.
  bool is_signed = false;
  bool is_negated = false;  ///< A comparison's result, or a branch's condition.
  std::uint32_t bytes = 0;  ///< Of an access.
  std::int64_t offset = 0;  ///< Likewise.
  /// What follows, where a branch leads if it is taken, and where both ways are sure to meet.
  std::size_t next = 0, taken = 0, meeting = 0;

  [[nodiscard]] bool is_access() const { return code == Code::read || code == Code::write; }
};

struct AddressCode {
  std::vector<Op> ops{};  ///< The last is the one `end`.
  std::size_t start = 0;
  std::size_t registers = fixed_slots;
  std::vector<Constant> constants{};
  /// For each byte of the arguments, the size of the widest load of it, or 0. Set by `slice`.
  std::vector<std::uint8_t> argument_loads{};
};

/// Nothing if inlining would make it too long. The kernel must have no refusal.
std::optional<AddressCode> translate(const KernelFacts& kernel);

/// Keeps the accesses, and what decides whether and where they take place. Nothing if the kernel
/// has a loop with no way out.
std::optional<AddressCode> slice(AddressCode code, const Function& entry);

}  // namespace fatkernel::ptx::address
