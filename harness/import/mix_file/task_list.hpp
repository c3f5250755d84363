// A mix file's `tasks`, with names resolved and expressions parsed, but repeats not yet expanded.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/import/mix_file/arguments.hpp"
#include "harness/import/mix_file/number.hpp"
#include "harness/import/mix_file/slice.hpp"
#include "harness/model/series.hpp"

namespace fatkernel::load {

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

/// Which of `sources` a `source` key names. Throws LineError.
std::size_t find_source(const Node& node, std::span<const std::string> sources);

/// `sources` are the file's, as it spells them. Throws LineError.
TaskList read_task_list(const Node& tasks, Scope& scope, std::span<const std::string> sources);

}  // namespace fatkernel::load
