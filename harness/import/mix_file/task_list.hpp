// A mix file's `tasks`, with names resolved and expressions parsed, but repeats not yet expanded.
// Everything here throws LineError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/number.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/mix.hpp"
#include "harness/model/series.hpp"

namespace fatkernel::load {

/// A buffer's name, or `{buffer, offset, size}`: a range that may differ from repeat to repeat.
struct Slice {
  BufferId buffer = 0;
  std::size_t line = 0;
  std::optional<Expression> offset{};
  std::optional<Expression> size{};

  /// Throws if it lies outside the buffer.
  [[nodiscard]] Range range(std::span<const Buffer> buffers, Indices indices) const;
};

/// A kernel's argument as the file gives it, before the signature is known. A struct is flattened
/// to the pointers and numbers in it. All its other bytes are zero.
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

struct KernelCall {
  std::string kernel{};
  std::size_t kernel_line = 0;
  std::optional<std::size_t> source{};  ///< An index into `sources`.
  std::vector<Expression> grid{};       ///< One to three.
  std::vector<Expression> block{};
  std::optional<Expression> shared{};
  std::vector<Argument> arguments{};
  std::size_t arguments_line = 0;
  std::vector<Slice> reads{};
};

struct CopyCall {
  Slice from;
  Slice to;
};

struct FillCall {
  Slice target;
  Number value;
};

/// An entry that is not a group.
struct TaskEntry {
  std::string name;
  std::size_t line;
  std::variant<KernelCall, CopyCall, FillCall> work;
  std::vector<std::size_t> after{};  ///< Earlier entries, in order, with those of its groups.

  /// Null for a copy or a fill.
  [[nodiscard]] const KernelCall* call() const { return std::get_if<KernelCall>(&work); }
};

struct Loop {
  std::string variable;
  Expression count;
};

/// An entry or a group, with its repeats.
struct Outline {
  std::size_t line = 0;
  std::vector<Loop> loops{};
  std::optional<std::size_t> entry{};
  std::vector<Outline> members{};
};

struct TaskList {
  std::vector<TaskEntry> entries{};  ///< In the file's order.
  Outline outline{};                 ///< The whole file, as a group.
};

/// Which of `sources` a `source` key names.
std::size_t find_source(const Node& node, std::span<const std::string> sources);

/// `sources` are the file's, as it spells them.
TaskList read_task_list(const Node& tasks, Scope& scope, std::span<const std::string> sources);

}  // namespace fatkernel::load
