// A YAML or JSON document as a plain tree that knows its lines. Everything here throws LineError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel::load {

/// Ends an error about text such as `n:4`, which YAML takes for one word.
inline constexpr std::string_view colon_hint = "; YAML needs a space after the colon";

struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };
  Kind kind = Kind::null;
  std::size_t line = 1;  ///< In a map, that of its key.
  std::string key{};     ///< Its own in a map, and in a list the list's.
  std::string text{};
  std::vector<Node> children{};

  /// Throws unless it is a scalar.
  [[nodiscard]] const std::string& scalar() const;
  /// A list's items. Null is a list of none, and anything else a list of one.
  [[nodiscard]] std::span<const Node> items() const;
  /// A map's values, in order. Null is an empty map.
  [[nodiscard]] std::span<const Node> fields() const;

  /// The value of a key, which is null if the map lacks it.
  [[nodiscard]] const Node& operator[](std::string_view wanted) const;
  explicit operator bool() const { return kind != Kind::null; }

  // In these, `owner` is what the map stands for, such as "a buffer".
  [[nodiscard]] const Node& required(std::string_view wanted, std::string_view owner) const;
  void allow_only(const std::vector<std::string>& keys, std::string_view owner) const;

  /// Which of these the scalar is.
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& choices) const;
};

/// Throws unless `name` is text that can stand on one line of a table.
void require_printable(std::string_view name, std::size_t line);

/// Expands aliases and merge keys. Refuses a duplicate key, a second document, text that is not
/// UTF-8, an expression that was split at its comma, and too many values or levels.
Node parse_yaml(std::string_view bytes);

}  // namespace fatkernel::load
