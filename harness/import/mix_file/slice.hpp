// The parts of buffers that a mix file's tasks name. Everything here throws LineError.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/scope.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/model/mix.hpp"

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

Slice read_slice(const Node& node, const Scope& scope);

/// Takes `buffer`, `offset` and `size` from a map that may have other keys.
Slice read_slice_keys(const Node& map, const Scope& scope);

}  // namespace fatkernel::load
