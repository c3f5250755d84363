// Which memory a launch can touch, given which of its arguments are pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/ptx/facts.hpp"

namespace fatkernel::ptx {

inline constexpr std::size_t word_bytes = 8;

/// What an aligned eight bytes of a launch's arguments hold.
enum class Word : std::uint8_t {
  zero,
  number,   ///< Too small to be an address.
  pointer,  ///< Into memory that is known.
  unknown,  ///< It may be an address of something else.
};

struct PointerUse {
  std::size_t word = 0;
  bool reads = false;
  bool writes = false;
  bool steps_back = false;  ///< Something is subtracted on the way to every address.

  friend bool operator==(const PointerUse&, const PointerUse&) = default;
};

struct Reach {
  /// Why it may touch other memory too, as a phrase. Empty if every address in global memory is
  /// shown to be one of the pointers plus an offset.
  std::string beyond{};
  std::vector<PointerUse> uses{};  ///< Ascending.
  bool is_observable = false;      ///< It reads a clock, or may signal to work that runs elsewhere.
  bool has_atomic = false;         ///< One that is not on shared memory.
  /// All its writes to global memory are atomics that combine loaded data, with results unused.
  bool only_accumulates = false;
  bool is_untraced = false;  ///< Some address is from none of its arguments or variables.
  /// The words that are stored, or handed to code that is not followed.
  std::set<std::size_t> escaped{};
  std::set<std::size_t> printed{};  ///< The words that printf may read a string through.
  /// The words of which a part may be in the index of a load, and of a store.
  std::set<std::size_t> in_load_index{}, in_store_index{};

  [[nodiscard]] PointerUse use_of(std::size_t word) const;
  /// The most that may be done, also by whoever gets hold of the pointer or a part of it. An unused
  /// one is `read`. The fingerprints of mix files' saved plans depend on this answer.
  [[nodiscard]] Access access_through(std::size_t word) const;
};

/// Whether it has an atomic that is not on shared memory.
bool has_global_atomic(const KernelFacts& kernel);

Reach find_reach(const KernelFacts& kernel, std::span<const Word> words);

}  // namespace fatkernel::ptx
