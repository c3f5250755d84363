#include "harness/model/trace.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "harness/model/statistics.hpp"

namespace fatkernel {
namespace {

std::vector<Interval> merge(std::vector<Interval> intervals) {
  std::ranges::sort(intervals);
  std::vector<Interval> merged;
  for (const Interval& next : intervals) {
    if (!merged.empty() && merged.back().kernel == next.kernel && merged.back().sm == next.sm &&
        next.start_ns <= merged.back().end_ns) {
      merged.back().end_ns = std::max(merged.back().end_ns, next.end_ns);
    } else {
      merged.push_back(next);
    }
  }
  return merged;
}

}  // namespace

TaskTiming timing_of(const TracedTask& task) {
  std::vector<double> lengths_ns;
  lengths_ns.reserve(task.blocks.size());
  for (const Interval& block : task.blocks) {
    lengths_ns.push_back(static_cast<double>(block.end_ns - block.start_ns));
  }
  const std::uint64_t span_ns = std::ranges::max(task.blocks, {}, &Interval::end_ns).end_ns -
                                std::ranges::min(task.blocks, {}, &Interval::start_ns).start_ns;
  return {quantile(std::move(lengths_ns), 0.5) / 1000, static_cast<double>(span_ns) / 1000};
}

std::vector<Interval> merge_blocks(const Trace& trace) {
  std::vector<Interval> blocks;
  for (const TracedTask& task : trace.tasks) {
    blocks.insert(blocks.end(), task.blocks.begin(), task.blocks.end());
  }
  return merge(std::move(blocks));
}

std::optional<SmMetrics> sm_metrics(const Trace& trace) {
  std::vector<Interval> intervals = merge_blocks(trace);
  for (Interval& interval : intervals) interval.kernel = 0;  // Any kernel makes an SM busy.
  intervals = merge(std::move(intervals));

  struct Sm {
    double busy_ns = 0;
    double last_end_ns = 0;
  };
  std::map<std::size_t, Sm> sms;
  for (const Interval& interval : intervals) {
    sms[interval.sm].busy_ns += static_cast<double>(interval.end_ns - interval.start_ns);
    sms[interval.sm].last_end_ns = static_cast<double>(interval.end_ns);
  }
  double total_busy_ns = 0;
  double greatest_busy_ns = 0;
  std::vector<double> last_ends_ns;
  for (const auto& [id, sm] : sms) {
    total_busy_ns += sm.busy_ns;
    greatest_busy_ns = std::max(greatest_busy_ns, sm.busy_ns);
    last_ends_ns.push_back(sm.last_end_ns);
  }
  if (total_busy_ns == 0) return std::nullopt;

  const double mean_busy_ns = total_busy_ns / static_cast<double>(trace.sm_count);
  const double span_ns = std::ranges::max(last_ends_ns);
  return SmMetrics{.idle_pct = 100 * (1 - (mean_busy_ns / span_ns)),
                   .imbalance_pct = 100 * (1 - (mean_busy_ns / greatest_busy_ns)),
                   .tail_us = (span_ns - summarize(last_ends_ns).median) / 1000};
}

const char* name_of(Activity activity) {
  constexpr std::array names = {"kernel", "upload", "download", "local_copy", "library_call"};
  return names[static_cast<std::size_t>(activity)];
}

Activity activity_of(const Mix& mix, const Task& task) {
  if (!task.is_copy())
    return task.rewritable() != nullptr ? Activity::kernel : Activity::library_call;
  const bool from_device = mix.buffers[task.operands[0].range.buffer].space == Space::device;
  const bool to_device = mix.buffers[task.operands[1].range.buffer].space == Space::device;
  if (from_device == to_device) return Activity::local_copy;
  return to_device ? Activity::upload : Activity::download;
}

void infer_copy_starts(Timeline& timeline) {
  for (const Activity direction : {Activity::upload, Activity::download}) {
    std::vector<StepSpan*> copies;
    for (StepSpan& span : timeline) {
      if (span.activity == direction) copies.push_back(&span);
    }
    std::ranges::stable_sort(copies, {}, &StepSpan::end_ns);
    std::uint64_t link_free_ns = 0;
    for (StepSpan* copy : copies) {
      copy->start_ns = std::max(copy->ready_ns, link_free_ns);
      link_free_ns = copy->end_ns;
    }
  }
}

}  // namespace fatkernel
