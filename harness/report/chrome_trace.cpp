#include "harness/report/chrome_trace.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <queue>
#include <utility>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/report/json_file.hpp"
#include "harness/report/terminal.hpp"
#include "harness/report/text.hpp"

namespace fatkernel {
namespace {

constexpr std::size_t max_bytes = 1 << 30;

template <class Value>
using LeastFirst = std::priority_queue<Value, std::vector<Value>, std::greater<>>;

std::string json_string(std::string_view text) {
  return dump_json(nlohmann::json(printable(text)));
}

std::size_t digits_of(std::size_t number) { return std::to_string(number).size(); }

}  // namespace

struct ChromeTrace::Slice {
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  std::size_t owner = 0;  // The index of its task, kernel or step.
  std::size_t block = 0;
  std::size_t track = 0;
};

ChromeTrace::ChromeTrace(const RunContext& context)
    : text_(fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"gpu":{},"commit":{},)"
                        R"("recorded":{}}},"traceEvents":[)",
                        json_string(context.gpu.name), json_string(format_commits(context)),
                        json_string(context.date))) {}

void ChromeTrace::add_metadata(const char* name, std::size_t thread, const std::string& arguments) {
  text_ += text_.ends_with('[') ? "\n" : ",\n";
  text_ += fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{{}}}}})", name,
                       process_, thread, arguments);
}

/// Viewers drop a slice that partly overlaps another on its track, so each takes the first track
/// that is free. `describe` gives a slice's other members.
template <class Describe>
void ChromeTrace::add_tracks(const std::string& name, std::vector<Slice> slices,
                             Describe describe) {
  std::ranges::stable_sort(slices, {},
                           [](const Slice& s) { return std::pair(s.start_ns, s.end_ns); });
  LeastFirst<std::pair<std::uint64_t, std::size_t>> busy;  // Tracks, by when they are free.
  LeastFirst<std::size_t> free;
  std::size_t tracks = 1;
  free.push(0);
  for (Slice& slice : slices) {
    for (; !busy.empty() && busy.top().first <= slice.start_ns; busy.pop()) {
      free.push(busy.top().second);
    }
    if (free.empty()) free.push(tracks++);
    slice.track = free.top();
    free.pop();
    busy.emplace(slice.end_ns, slice.track);
  }

  const std::size_t first_id = last_id_ + 1;
  for (std::size_t track = 1; track <= tracks; ++track) {
    const std::string title =
        tracks == 1 ? name : fmt::format("{} #{:0{}}", name, track, digits_of(tracks));
    add_metadata("thread_name", ++last_id_, "\"name\":" + json_string(title));
    add_metadata("thread_sort_index", last_id_, fmt::format("\"sort_index\":{}", last_id_));
  }
  for (const Slice& slice : slices) {
    const std::uint64_t length_ns = slice.end_ns - slice.start_ns;
    text_ +=
        fmt::format(",\n{{\"ph\":\"X\",\"pid\":{},\"tid\":{},\"ts\":{}.{:03},\"dur\":{}.{:03},",
                    process_, first_id + slice.track, slice.start_ns / 1000, slice.start_ns % 1000,
                    length_ns / 1000, length_ns % 1000);
    text_ += describe(slice);
    text_ += '}';
    if (text_.size() > max_bytes) {
      throw InputError("the trace would be over 1 GiB; name fewer mixes or strategies");
    }
  }
  slice_count_ += slices.size();
}

void ChromeTrace::add_steps(const Timeline& timeline) {
  constexpr std::array track_names = {"Launches", "Uploads (modelled starts)",
                                      "Downloads (modelled starts)", "Local copies",
                                      "Library calls"};
  std::map<Activity, std::vector<Slice>> slices_of;
  for (std::size_t step = 0; step < timeline.size(); ++step) {
    const StepSpan& span = timeline[step];
    slices_of[span.activity].push_back({span.start_ns, span.end_ns, step});
  }
  const auto describe = [&](const Slice& slice) {
    const StepSpan& span = timeline[slice.owner];
    const bool modelled = span.activity == Activity::upload || span.activity == Activity::download;
    return fmt::format(R"("cat":"{}","name":{},"args":{{"step":{},"tasks":{},"lane":{},)"
                       R"("ready_ns":{},"start":"{}"}})",
                       name_of(span.activity), json_string(span.name), slice.owner, span.tasks,
                       span.lane, span.ready_ns,
                       name_of(modelled ? Basis::modelled : Basis::measured));
  };
  for (auto& [activity, slices] : slices_of) {
    add_tracks(track_names.at(static_cast<std::size_t>(activity)), std::move(slices), describe);
  }
}

void ChromeTrace::add_sms(const StoredTrace& stored) {
  const Trace& trace = stored.trace;
  std::vector<std::string> kernels;
  std::ranges::transform(trace.kernels, std::back_inserter(kernels), json_string);
  std::vector<std::string> tasks;
  std::map<std::size_t, std::vector<Slice>> slices_of;
  for (const TracedTask& task : trace.tasks) {
    for (std::size_t i = 0; i < task.blocks.size(); ++i) {
      const Interval& block = task.blocks[i];
      slices_of[block.sm].push_back({block.start_ns, block.end_ns, tasks.size(), i});
    }
    tasks.push_back(json_string(task.name));
  }
  if (tasks.empty()) {
    for (const Interval& stretch : stored.stretches) {
      slices_of[stretch.sm].push_back({stretch.start_ns, stretch.end_ns, stretch.kernel});
    }
  }
  if (slices_of.empty()) return;
  if (slices_of.rbegin()->first < trace.sm_count) {  // Or ids have gaps, and idle SMs' are unknown.
    for (std::size_t sm = 0; sm < trace.sm_count; ++sm) slices_of.try_emplace(sm);
  }
  const auto describe = [&](const Slice& slice) {
    if (tasks.empty()) return R"("cat":"merged","name":)" + kernels[slice.owner];
    return fmt::format(R"("cat":"block","name":{},"args":{{"task":{},"block":{}}})",
                       kernels[trace.tasks[slice.owner].blocks[slice.block].kernel],
                       tasks[slice.owner], slice.block);
  };
  // Padded, since some viewers sort tracks by name.
  const std::size_t digits = digits_of(slices_of.rbegin()->first);
  for (auto& [sm, slices] : slices_of) {
    add_tracks(fmt::format("SM {:0{}}", sm, digits), std::move(slices), describe);
  }
}

void ChromeTrace::add(const Row& row, const StoredTrace& stored) {
  process_ = ++last_id_;
  const std::string name =
      fmt::format("{}/{}{} ({})", row.mix, row.strategy, row.cache == Cache::cold ? "/cold" : "",
                  contents_of(stored));
  add_metadata("process_name", process_, "\"name\":" + json_string(name));
  add_metadata("process_sort_index", process_, fmt::format("\"sort_index\":{}", process_));
  add_steps(stored.trace.timeline);
  add_sms(stored);
}

std::string ChromeTrace::finish() && { return std::move(text_ += "\n]}\n"); }

std::string contents_of(const StoredTrace& stored) {
  if (stored.stretches.empty()) return "steps";
  const std::string blocks = stored.trace.tasks.empty() ? "merged stretches" : "blocks";
  return stored.trace.timeline.empty() ? blocks : "steps and " + blocks;
}

}  // namespace fatkernel
