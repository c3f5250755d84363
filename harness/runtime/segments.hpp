// Fills and checks many pieces of device memory in one launch each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/model/mix.hpp"
#include "harness/runtime/handles.hpp"

namespace fatkernel {

/// Elements, and the values that they should have.
struct Segment {
  enum class Rule : std::uint8_t {
    equal,   ///< The same bits.
    near,    ///< Those, or within `tolerance`.
    number,  ///< Anything but a NaN, which poison is.
  };

  std::byte* data = nullptr;
  std::size_t size = 0;
  ElementType type = ElementType::f32;
  Rule rule = Rule::equal;
  Tolerance tolerance{};
  /// Then two values that would be subnormal floats are taken for those, and must be equal.
  bool may_hold_integers = false;

  /// The values are at `copy`. If that is null they are those of an Init, from element `first` on.
  const std::byte* copy = nullptr;
  Init::Kind kind = Init::Kind::poison;
  std::uint64_t constant = 0;
  std::uint64_t seed = 0;
  std::size_t first = 0;
};

struct Difference {
  std::size_t segment;
  std::size_t index;
  std::uint64_t got;
  std::uint64_t want;
};

/// What is true of at least one of a segment's elements.
struct Findings {
  bool changed;  ///< It breaks the rule.
  bool not_zero;
  bool not_nan;
  double greatest_difference;  ///< From its value, among those that break the rule and are finite.
};

class Segments {
 public:
  Segments() = default;
  explicit Segments(std::vector<Segment> segments);

  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }

  /// Queues giving every segment its values.
  void fill(cudaStream_t stream) const;

  /// Waits for `stream` and finds the first element that breaks its segment's rule.
  [[nodiscard]] std::optional<Difference> first_difference(cudaStream_t stream) const;

  /// Waits for `stream` and looks through each segment.
  [[nodiscard]] std::vector<Findings> inspect(cudaStream_t stream) const;

 private:
  std::vector<Segment> segments_;
  std::vector<std::size_t> ends_;  // Running totals of the sizes.
  DeviceMemory device_segments_;
  DeviceMemory device_ends_;
  DeviceMemory first_wrong_;
};

}  // namespace fatkernel
