// Fills and checks many pieces of device memory in one Thrust call each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/gpu/handles.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel {

struct Segment {
  /// What the segment must hold.
  enum class Rule : std::uint8_t {
    initial,  ///< The values that `init` gives it.
    copy,     ///< The values at `copy`, within `tolerance`.
    number,   ///< Anything but a NaN, which poison is.
  };

  float* data = nullptr;
  std::size_t size = 0;
  Rule rule = Rule::initial;
  Init init{};
  std::uint64_t seed = 0;  ///< Element i is drawn from `seed + i`.
  const float* copy = nullptr;
  Tolerance tolerance{};
};

struct Difference {
  std::size_t segment;
  std::size_t index;
  float got;
  float want;
};

class Segments {
 public:
  Segments() = default;
  explicit Segments(std::vector<Segment> segments);

  /// Queues setting every segment to its `init`.
  void fill(cudaStream_t stream) const;

  /// Waits for `stream` and finds the first element that breaks its segment's rule.
  [[nodiscard]] std::optional<Difference> first_difference(cudaStream_t stream) const;

 private:
  std::vector<Segment> segments_;
  std::vector<std::size_t> ends_;  // Running totals of the sizes.
  DeviceMemory device_segments_;
  DeviceMemory device_ends_;
};

}  // namespace fatkernel
