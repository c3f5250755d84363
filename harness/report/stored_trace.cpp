#include "harness/report/stored_trace.hpp"

#include <algorithm>
#include <bitset>
#include <limits>
#include <tuple>
#include <utility>

#include "harness/report/json_file.hpp"
#include "harness/report/trace_json.hpp"

namespace fatkernel {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t max_sms = 4096;
constexpr std::uint64_t max_count = 100'000'000;
constexpr std::uint64_t max_ns = 1'000'000'000'000'000;

constexpr const char* merged_suffix = ".json";
constexpr const char* blocks_suffix = ".blocks.json";
constexpr const char* steps_suffix = ".steps.json";

std::string file_of(const Row& row, const char* suffix) {
  return "traces/" + stem_of(row) + suffix;
}

std::uint64_t trace_number(const Json& json, const char* what, std::uint64_t most) {
  if (json.is_number_unsigned() && json.get<std::uint64_t>() <= most) return json;
  throw InputError(
      fmt::format("{} is {:.40}, not a whole number from 0 to {}", what, dump_json(json), most));
}

/// Calls `parse` on each item of a member, and puts the item's place in its errors.
template <class Parse>
void for_each_of(const Json& json, const char* key, Parse parse) {
  if (!json.contains(key) || !json.at(key).is_array()) {
    throw InputError(fmt::format("there is no list \"{}\"", key));
  }
  std::size_t index = 0;
  try {
    for (const Json& item : json.at(key)) {
      parse(item);
      ++index;
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}[{}]: {}", key, index, error.what()));
  } catch (const Json::exception& error) {
    std::string message = message_of(error);
    if (message.starts_with("(/")) message.erase(0, message.find(") ") + 2);  // The place again.
    throw InputError(fmt::format("{}[{}]: {}", key, index, message));
  }
}

void require_values(const Json& json, std::size_t count) {
  if (json.is_array() && json.size() == count) return;
  throw InputError(fmt::format("it is not a list of {} values", count));
}

std::size_t kernel_of(const Json& json, const Trace& trace) {
  const std::size_t kernel = trace_number(json.at("kernel"), "kernel", max_count);
  if (kernel < trace.kernels.size()) return kernel;
  throw InputError(
      fmt::format("kernel is {}, but \"kernels\" lists {}", kernel, trace.kernels.size()));
}

/// Refuses more distinct SMs than the device has.
class SmIds {
 public:
  explicit SmIds(std::size_t sm_count) : sm_count_(sm_count) {}

  std::size_t parse(const Json& json) {
    const std::size_t sm = trace_number(json, "sm", max_sms);
    if (!seen_[sm] && seen_.set(sm).count() > sm_count_) {
      throw InputError(fmt::format("more SMs work than the sm_count of {}", sm_count_));
    }
    return sm;
  }

 private:
  std::size_t sm_count_;
  std::bitset<max_sms + 1> seen_;
};

Trace parse_head(const Json& json) {
  Trace trace{trace_number(json.at("sm_count"), "sm_count", max_sms), {}, {}};
  for_each_of(json, "kernels", [&](const Json& name) { trace.kernels.push_back(name); });
  return trace;
}

std::vector<Interval> parse_stretches(const Json& json, const Trace& head) {
  std::vector<Interval> stretches;
  SmIds sms(head.sm_count);
  for_each_of(json, "lanes", [&](const Json& lane) {
    Interval next{kernel_of(lane, head), sms.parse(lane.at("sm"))};
    if (!stretches.empty() &&
        std::tie(next.kernel, next.sm) <= std::tie(stretches.back().kernel, stretches.back().sm)) {
      throw InputError("it is repeated, or not in order of kernel and SM");
    }
    bool is_gap = true;
    for_each_of(lane, "gap_run_ns", [&](const Json& length) {
      next.start_ns = next.end_ns;
      next.end_ns += trace_number(length, "a length", max_ns - next.end_ns);
      if (!is_gap) stretches.push_back(next);
      is_gap = !is_gap;
    });
    if (!is_gap) throw InputError("gap_run_ns has an odd number of lengths");
  });
  return stretches;
}

std::vector<TracedTask> parse_tasks(const Json& json, const Trace& head) {
  std::vector<TracedTask> tasks;
  SmIds sms(head.sm_count);
  for_each_of(json, "tasks", [&](const Json& entry) {
    TracedTask& task = tasks.emplace_back(TracedTask{entry.at("name"), {}});
    const std::size_t kernel = kernel_of(entry, head);
    for_each_of(entry, "blocks", [&](const Json& values) {
      require_values(values, 3);
      const Interval block{kernel, sms.parse(values[0]),
                           trace_number(values[1], "start_ns", max_ns),
                           trace_number(values[2], "end_ns", max_ns)};
      if (block.end_ns < block.start_ns) throw InputError("it ends before it starts");
      task.blocks.push_back(block);
    });
    if (task.blocks.empty()) throw InputError("it has no blocks");
  });
  return tasks;
}

Activity parse_activity(const Json& json) {
  for (const Activity activity : {Activity::kernel, Activity::upload, Activity::download,
                                  Activity::local_copy, Activity::library_call}) {
    if (json == name_of(activity)) return activity;
  }
  throw InputError(fmt::format("there is no activity {:.40}", dump_json(json)));
}

Timeline parse_steps(const Json& json) {
  const Json columns = step_columns;
  if (json.at("columns") != columns) throw InputError("\"columns\" is not " + dump_json(columns));
  Timeline timeline;
  for_each_of(json, "steps", [&](const Json& values) {
    require_values(values, step_columns.size());
    const StepSpan& span = timeline.emplace_back(StepSpan{
        values[0], trace_number(values[1], "tasks", max_count), parse_activity(values[2]),
        trace_number(values[3], "lane", max_count), trace_number(values[4], "ready_ns", max_ns),
        trace_number(values[5], "start_ns", max_ns), trace_number(values[6], "end_ns", max_ns)});
    if (span.start_ns < span.ready_ns) throw InputError("it starts before it is ready");
    if (span.end_ns < span.start_ns) throw InputError("it ends before it starts");
  });
  return timeline;
}

void require_of_row(const Json& json, const Row& row) {
  // Compared as JSON, which has replaced any bytes that are not UTF-8.
  const std::string found = dump_json(Json{json.at("mix"), json.at("strategy"), json.at("cache")});
  const std::string wanted = dump_json(Json{row.mix, row.strategy, name_of(row.cache)});
  if (found != wanted) {
    throw InputError(fmt::format("it is the trace of {:.200}, not of {}", found, wanted));
  }
}

/// A study may run a mix under the same strategy, and a file's name does not say whose it is.
bool is_namesake_of_a_mix_row(const Results& results, const Row& row) {
  const auto mixes = results.tables.find(mixes_table);
  if (mixes == results.tables.end()) return false;
  const auto time = [](const Row& of) { return of.times.value_or(Times{}).gpu_us.median; };
  const auto owner = std::ranges::find_if(mixes->second, [&](const Row& other) {
    return other.mix == row.mix && other.strategy == row.strategy && other.cache == row.cache;
  });
  return owner != mixes->second.end() && (owner->params != row.params || time(*owner) != time(row));
}

void put_on_timeline(StoredTrace& stored) {
  std::uint64_t first_ns = std::numeric_limits<std::uint64_t>::max();
  for (const StepSpan& span : stored.trace.timeline) {
    if (span.activity == Activity::kernel) first_ns = std::min(first_ns, span.start_ns);
  }
  if (first_ns > max_ns) return;
  const auto shift = [&](std::vector<Interval>& intervals) {
    for (Interval& interval : intervals) {
      interval.start_ns += first_ns;
      interval.end_ns += first_ns;
    }
  };
  shift(stored.stretches);
  for (TracedTask& task : stored.trace.tasks) shift(task.blocks);
}

}  // namespace

Trace parse_raw_trace(const std::string& text) {
  try {
    const Json json = parse_versioned(text, trace_format_version);
    Trace trace = parse_head(json);
    trace.tasks = parse_tasks(json, trace);
    return trace;
  } catch (const Json::exception& error) {
    throw InputError(message_of(error));
  }
}

bool has_trace(const Results& results, const Row& row) {
  const auto is_stored = [&](const char* suffix) {
    return results.attached.contains(file_of(row, suffix));
  };
  return (is_stored(merged_suffix) || is_stored(blocks_suffix) || is_stored(steps_suffix)) &&
         !is_namesake_of_a_mix_row(results, row);
}

std::optional<StoredTrace> read_trace(const std::filesystem::path& folder, const Results& results,
                                      const Row& row) {
  if (!has_trace(results, row)) return std::nullopt;
  std::optional<StoredTrace> stored;
  const auto read = [&](const char* suffix, const auto& parse) {
    const std::string name = file_of(row, suffix);
    if (!results.attached.contains(name)) return;
    parse_file(folder / name, [&](const std::string& text) {
      const Json json = parse_versioned(text, trace_format_version);
      require_of_row(json, row);
      const Trace head = parse_head(json);
      if (!stored) stored = StoredTrace{head, {}};
      if (head.sm_count != stored->trace.sm_count || head.kernels != stored->trace.kernels) {
        throw InputError("its sm_count or kernels differ from those of the row's other traces");
      }
      parse(json);
    });
  };
  read(merged_suffix,
       [&](const Json& json) { stored->stretches = parse_stretches(json, stored->trace); });
  read(blocks_suffix, [&](const Json& json) {
    stored->trace.tasks = parse_tasks(json, stored->trace);
    std::vector<Interval> merged = merge_blocks(stored->trace);
    if (!stored->stretches.empty() && merged != stored->stretches) {
      throw InputError("its blocks are not those of the row's merged trace");
    }
    stored->stretches = std::move(merged);
  });
  read(steps_suffix, [&](const Json& json) { stored->trace.timeline = parse_steps(json); });
  put_on_timeline(stored.value());
  return stored;
}

}  // namespace fatkernel
