// A kernel's arguments as the file gives them, before its signature is known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/import/mix_file/number.hpp"
#include "harness/import/mix_file/slice.hpp"

namespace fatkernel::load {

/// A struct is flattened to the pointers and numbers in it. All its other bytes are zero.
struct Argument {
  enum class Kind : std::uint8_t { pointer, number, aggregate };
  struct Pointer {
    Slice slice;
    std::size_t offset = 0;
  };
  struct Value {
    Number number;
    std::optional<ElementType> type{};  ///< If the file states it, as it must in a struct.
    std::size_t offset = 0;
    std::string place{};  ///< "_1" for a struct's second member.
  };

  Kind kind = Kind::aggregate;
  std::size_t line = 0;
  std::size_t bytes = 0;  ///< 0 for a number of no stated type.
  std::size_t alignment = 1;
  std::vector<Pointer> pointers{};  ///< None for a null pointer.
  std::vector<Value> values{};
};

/// Throws LineError.
Argument read_argument(const Node& node, const Scope& scope);

}  // namespace fatkernel::load
