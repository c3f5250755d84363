// The rows of a timeline: one for each SM, or for each stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "harness/model/trace.hpp"

namespace fatkernel {

/// The intervals of one `sm`, in the order of their starts.
using Track = std::vector<Interval>;

/// In the order of their ids. Intervals that start together keep their order.
std::vector<Track> tracks_of(std::vector<Interval> intervals);

/// How long at least one of its intervals runs.
std::uint64_t busy_ns(const Track& track);

/// What is kept of the time from `index * width_ns` to `(index + 1) * width_ns`.
struct Slice {
  std::size_t index = 0;
  std::uint64_t busy_ns = 0;
  std::size_t kernel = 0;  ///< The one that ran longest in it.
  std::optional<std::size_t> second_kernel{};

  friend bool operator==(const Slice&, const Slice&) = default;
};

/// Leaves out the slices that are wholly idle.
std::vector<Slice> slices_of(const Track& track, std::uint64_t width_ns);

}  // namespace fatkernel
