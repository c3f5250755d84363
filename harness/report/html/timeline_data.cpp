#include "harness/report/html/timeline_data.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "harness/report/html/script_json.hpp"
#include "harness/report/html/tracks.hpp"
#include "harness/report/text.hpp"

namespace fatkernel {
namespace {

using Json = nlohmann::json;

constexpr std::size_t most_rows = 4096;  // Browsers limit a canvas's height.
constexpr std::size_t most_slices = 4096;
constexpr std::size_t fewest_slices = 16;
constexpr const char* left_out = "null";

/// One picture: the SMs, or the streams, whose intervals have an Activity for a kernel.
struct Chart {
  std::vector<Track> tracks;
  std::string steps = "[]";  ///< What else is known of each interval, in the tracks' order.
};

Chart chart_of_steps(Timeline timeline) {
  std::ranges::stable_sort(timeline, {},
                           [](const StepSpan& one) { return std::pair(one.lane, one.start_ns); });
  std::vector<Interval> intervals;
  Json steps = Json::array();
  for (const StepSpan& step : timeline) {
    intervals.push_back(
        {static_cast<std::size_t>(step.activity), step.lane, step.start_ns, step.end_ns});
    steps.push_back({printable(step.name), step.tasks, step.ready_ns});
  }
  return {tracks_of(std::move(intervals)), script_json(steps)};
}

/// Three numbers for each interval: its start after the previous start, its length, its kernel.
std::string exact_marks(const Track& track) {
  std::string text;
  std::uint64_t previous_ns = 0;
  for (const Interval& one : track) {
    fmt::format_to(std::back_inserter(text), "{}{},{},{}", text.empty() ? "" : ",",
                   one.start_ns - std::exchange(previous_ns, one.start_ns),
                   one.end_ns - one.start_ns, one.kernel);
  }
  return text;
}

/// Three numbers for each kernel of a slice: the slices since the previous one, the percentage of
/// it that is busy, the kernel.
std::string sliced_marks(const Track& track, std::uint64_t width_ns) {
  std::string text;
  std::size_t previous = 0;
  for (const Slice& slice : slices_of(track, width_ns)) {
    const double share = static_cast<double>(slice.busy_ns) / static_cast<double>(width_ns);
    const long busy_pct = std::max(1L, std::lround(100 * share));
    fmt::format_to(std::back_inserter(text), "{}{},{},{}", text.empty() ? "" : ",",
                   slice.index - std::exchange(previous, slice.index), busy_pct, slice.kernel);
    if (slice.second_kernel) text += fmt::format(",0,{},{}", busy_pct, *slice.second_kernel);
  }
  return text;
}

/// Exact if that fits in `bytes`, or else in the finest slices that do.
std::string format_chart(const Chart& chart, std::size_t bytes) {
  if (chart.tracks.size() > most_rows) return left_out;
  std::size_t count = 0;
  std::uint64_t end_ns = 0;
  for (const Track& track : chart.tracks) {
    count += track.size();
    end_ns = std::max(end_ns, std::ranges::max(track, {}, &Interval::end_ns).end_ns);
  }
  const auto format = [&](std::uint64_t slice_ns) {
    std::string tracks;
    for (const Track& track : chart.tracks) {
      if (tracks.size() > bytes) break;
      tracks += fmt::format(R"({}{{"id":{},"busy_ns":{},"marks":[{}]}})", tracks.empty() ? "" : ",",
                            track.front().sm, busy_ns(track),
                            slice_ns == 0 ? exact_marks(track) : sliced_marks(track, slice_ns));
    }
    return fmt::format(R"({{"count":{},"end_ns":{},"slice_ns":{},"steps":{},"tracks":[{}]}})",
                       count, end_ns, slice_ns, slice_ns == 0 ? chart.steps : "[]", tracks);
  };
  std::string text = format(0);
  for (std::size_t slices = most_slices; text.size() > bytes; slices /= 2) {
    if (slices < fewest_slices) return left_out;
    text = format((end_ns / slices) + 1);
  }
  return text;
}

std::string format_trace(StoredTrace stored, std::size_t bytes) {
  Json kernels = Json::array();
  for (const std::string& name : stored.trace.kernels) kernels.push_back(printable(name));
  const std::string head =
      fmt::format(R"("sm_count":{},"kernels":{})", stored.trace.sm_count, script_json(kernels));
  const auto whole = [&](const std::string& streams, const std::string& sms) {
    return fmt::format(R"({{{},"streams":{},"sms":{}}})", head, streams, sms);
  };
  const std::size_t frame_bytes = whole("", "").size();
  if (stored.trace.sm_count > most_rows || frame_bytes > bytes) return left_out;

  const std::size_t room = bytes - frame_bytes;
  const std::string streams = format_chart(chart_of_steps(std::move(stored.trace.timeline)),
                                           stored.stretches.empty() ? room * 9 / 10 : room / 2);
  if (streams == left_out) return left_out;
  const std::string sms =
      format_chart({tracks_of(std::move(stored.stretches))}, room - streams.size());
  return sms == left_out ? left_out : whole(streams, sms);
}

/// The greatest size to which the longer texts can be held so that all fit in `bytes`.
std::size_t fair_share(const std::vector<std::string>& texts, std::size_t bytes) {
  std::vector<std::size_t> sizes(texts.size());
  std::ranges::transform(texts, sizes.begin(), &std::string::size);
  std::ranges::sort(sizes);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t share = bytes / (sizes.size() - i);
    if (sizes[i] > share) return share;
    bytes -= sizes[i];
  }
  return SIZE_MAX;
}

}  // namespace

std::vector<std::string> format_timelines(std::size_t count,
                                          const std::function<StoredTrace(std::size_t)>& read,
                                          const TimelineLimits& limits) {
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < count; ++i) {
    StoredTrace stored = read(i);  // A damaged file is an error even if it would not be drawn.
    if (i < limits.traces) texts.push_back(format_trace(std::move(stored), limits.bytes_each));
  }
  const std::size_t share = fair_share(texts, limits.bytes_in_all);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].size() > share) texts[i] = format_trace(read(i), share);
  }
  texts.resize(count, left_out);
  return texts;
}

}  // namespace fatkernel
