#include "harness/report/html/tracks.hpp"

#include <algorithm>
#include <utility>

namespace fatkernel {
namespace {

/// The parts of the intervals that no earlier one covers.
Track without_overlaps(const Track& track) {
  Track parts;
  std::uint64_t reached_ns = 0;
  for (Interval part : track) {
    part.start_ns = std::max(part.start_ns, reached_ns);
    if (part.start_ns >= part.end_ns) continue;
    reached_ns = part.end_ns;
    parts.push_back(part);
  }
  return parts;
}

struct Share {
  std::size_t kernel = 0;
  std::uint64_t ns = 0;
};

/// Finds a slice's two longest kernels, given all of one kernel's time before the next one's.
struct Tally {
  std::uint64_t busy_ns = 0;
  Share first, second, current;

  void add(std::size_t kernel, std::uint64_t ns) {
    if (kernel != current.kernel) rank_current();
    current = {kernel, current.ns + ns};
  }

  void rank_current() {
    if (current.ns > second.ns) second = current;
    if (second.ns > first.ns) std::swap(first, second);
    current.ns = 0;
  }
};

/// Calls `take` with the tally of each slice that the interval touches, and its time in that slice.
template <class Take>
void spread(const Interval& interval, std::uint64_t width_ns, std::vector<Tally>& tallies,
            Take take) {
  for (std::uint64_t at_ns = interval.start_ns; at_ns < interval.end_ns;) {
    const std::size_t index = at_ns / width_ns;
    const std::uint64_t ns = std::min(interval.end_ns - at_ns, width_ns - (at_ns % width_ns));
    if (index >= tallies.size()) tallies.resize(index + 1);
    take(tallies[index], ns);
    at_ns += ns;
  }
}

}  // namespace

std::vector<Track> tracks_of(std::vector<Interval> intervals) {
  std::ranges::stable_sort(intervals, {},
                           [](const Interval& one) { return std::pair(one.sm, one.start_ns); });
  std::vector<Track> tracks;
  for (const Interval& interval : intervals) {
    if (tracks.empty() || tracks.back().front().sm != interval.sm) tracks.emplace_back();
    tracks.back().push_back(interval);
  }
  return tracks;
}

std::uint64_t busy_ns(const Track& track) {
  std::uint64_t total_ns = 0;
  for (const Interval& part : without_overlaps(track)) total_ns += part.end_ns - part.start_ns;
  return total_ns;
}

std::vector<Slice> slices_of(const Track& track, std::uint64_t width_ns) {
  std::vector<Tally> tallies;
  for (const Interval& part : without_overlaps(track)) {
    spread(part, width_ns, tallies, [](Tally& tally, std::uint64_t ns) { tally.busy_ns += ns; });
  }
  Track by_kernel = track;
  std::ranges::sort(by_kernel);
  for (const Interval& interval : by_kernel) {
    spread(interval, width_ns, tallies,
           [&](Tally& tally, std::uint64_t ns) { tally.add(interval.kernel, ns); });
  }
  std::vector<Slice> slices;
  for (std::size_t index = 0; index < tallies.size(); ++index) {
    Tally& tally = tallies[index];
    if (tally.busy_ns == 0) continue;
    tally.rank_current();
    slices.push_back({index, tally.busy_ns, tally.first.kernel});
    if (tally.second.ns > 0) slices.back().second_kernel = tally.second.kernel;
  }
  return slices;
}

}  // namespace fatkernel
