#include "harness/report/plan_json.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include <fmt/format.h>

#include "harness/model/series.hpp"
#include "harness/report/json_file.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

using Json = nlohmann::json;

constexpr int plan_format_version = 1;

// In the order of the enums' values.
constexpr std::array dispatch_names = {"ladder", "range_search", "block_table", "automatic"};
constexpr std::array form_names = {"grid", "tickets", "resident", "chains"};
constexpr std::array start_names = {"after_end", "early", "beside"};

std::string fingerprint_of(const Mix& mix) {
  std::uint64_t hash = stable_hash("");
  const StatedEdges stated(mix);
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    const Task& task = mix.tasks[id];
    std::string text = fmt::format("task after {};", fmt::join(stated.to(id), " "));
    if (const KernelLaunch* launch = task.rewritable()) {
      const auto [grid, block] = std::pair(launch->grid, launch->block);
      text += fmt::format("{} {} {} {} {} {} {} {};", launch->kernel, grid.x, grid.y, grid.z,
                          block.x, block.y, block.z, launch->dynamic_shared_bytes);
    }
    if (task.is_copy() || task.is<Fill>()) text += task.what() + ";";
    for (const Operand& operand : task.operands) {
      text += fmt::format("{} {} {} {} {};", operand.range.buffer, operand.range.offset,
                          operand.range.size, operand.reads(), operand.writes());
    }
    hash = stable_hash(text, hash);
  }
  return fmt::format("{:016x}", hash);
}

/// Leaves out what has its default value.
Json to_json(const Step& step) {
  const Step plain;
  Json json = {{"tasks", step.tasks}};
  const auto put = [&](const char* key, auto Step::* member, const Json& value) {
    if (step.*member != plain.*member) json[key] = value;
  };
  put("lane", &Step::lane, step.lane);
  put("after", &Step::after, step.after);
  put("dispatch", &Step::dispatch, dispatch_names[static_cast<std::size_t>(step.dispatch)]);
  put("form", &Step::form, form_names[static_cast<std::size_t>(step.form)]);
  put("start", &Step::start, start_names[static_cast<std::size_t>(step.start)]);
  put("urgent", &Step::urgent, step.urgent);
  put("prefetch", &Step::prefetch, step.prefetch);
  put("carve_out_pct", &Step::carve_out_pct, step.carve_out_pct.value_or(0));
  put("partition", &Step::partition, step.partition.value_or(0));
  put("resident_blocks", &Step::resident_blocks, step.resident_blocks);
  put("min_shared_bytes", &Step::min_shared_bytes, step.min_shared_bytes);
  put("coarsening", &Step::coarsening, step.coarsening);
  put("width", &Step::width, step.width);
  put("piece_threads", &Step::piece_threads, step.piece_threads);
  put("blocking", &Step::blocking, step.blocking);
  return json;
}

Json to_json(const Candidate& candidate) {
  const auto rounded = [](std::optional<double> us) {
    return us ? Json(std::round(100 * *us) / 100) : Json();
  };
  return {{"summary", candidate.summary},
          {"modelled_us", rounded(candidate.modelled_us)},
          {"raced_us", rounded(candidate.raced_us)},
          {"samples", candidate.samples}};
}

std::string dump(const Json& json) { return dump_json(json); }

std::string a_line_each(const Json& list) {
  std::vector<std::string> lines;
  for (const Json& item : list) lines.push_back("\n    " + dump(item));
  return fmt::format("[{}\n  ]", fmt::join(lines, ","));
}

/// The library would turn -1 or 1.5 into some other number without a word.
template <class Number>
Number whole(const Json& value, const std::string& key, std::uint64_t most = 0x7fffffff) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most) {
    throw InputError(
        fmt::format("{}: {:.40} is not a whole number from 0 to {}", key, dump(value), most));
  }
  return value.get<Number>();
}

void require_list(const Json& value, const std::string& key) {
  if (!value.is_array()) throw InputError(key + " is not a list");
}

std::vector<std::size_t> wholes(const Json& value, const std::string& key) {
  require_list(value, key);
  std::vector<std::size_t> numbers;
  for (const Json& item : value) numbers.push_back(whole<std::size_t>(item, key));
  return numbers;
}

template <class Enum>
Enum one_of(const Json& value, const std::string& key, const auto& names) {
  const auto name = std::ranges::find_if(names, [&](const char* word) { return value == word; });
  if (name == names.end()) {
    throw InputError(
        fmt::format("{}: {:.40} is not {}", key, dump(value), fmt::join(names, " or ")));
  }
  return static_cast<Enum>(name - names.begin());
}

Step parse_step(const Json& json) {
  if (!json.is_object()) throw InputError("it is not an object");
  Step step;
  for (const auto& [key, value] : json.items()) {
    if (key == "tasks") {
      step.tasks = wholes(value, key);
    } else if (key == "lane") {
      step.lane = whole<std::size_t>(value, key);
    } else if (key == "after") {
      step.after = wholes(value, key);
    } else if (key == "dispatch") {
      step.dispatch = one_of<Dispatch>(value, key, dispatch_names);
    } else if (key == "form") {
      step.form = one_of<Form>(value, key, form_names);
    } else if (key == "start") {
      step.start = one_of<Start>(value, key, start_names);
    } else if (key == "urgent") {
      step.urgent = value.get<bool>();
    } else if (key == "prefetch") {
      step.prefetch = value.get<bool>();
    } else if (key == "blocking") {
      step.blocking = value.get<bool>();
    } else if (key == "carve_out_pct") {
      step.carve_out_pct = whole<std::uint8_t>(value, key, 100);
    } else if (key == "partition") {
      step.partition = whole<std::uint8_t>(value, key, 255);
    } else if (key == "resident_blocks") {
      step.resident_blocks = whole<std::uint32_t>(value, key);
    } else if (key == "coarsening") {
      step.coarsening = whole<std::uint8_t>(value, key);
    } else if (key == "width") {
      step.width = whole<std::uint8_t>(value, key, max_chain_width);
    } else if (key == "piece_threads") {
      step.piece_threads = whole<std::uint16_t>(value, key, 1024);
    } else if (key == "min_shared_bytes") {
      step.min_shared_bytes = whole<std::uint32_t>(value, key);
    } else {
      throw InputError(fmt::format("a step has no key {:.40}", dump(key)));
    }
  }
  return step;
}

/// The library keeps the last of two equal keys. Its parser takes a callback that could see them,
/// but then needs time in the square of a list's length.
class RepeatedKeyFinder : public Json::json_sax_t {
 public:
  bool start_object(std::size_t /*size*/) override {
    keys_.emplace_back();
    return true;
  }
  bool key(std::string& name) override {
    if (keys_.back().insert(name).second) return true;
    throw InputError(fmt::format("an object has the key {:.40} twice", dump(name)));
  }
  bool end_object() override {
    keys_.pop_back();
    return true;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  std::vector<std::set<std::string>> keys_;
};

Json parse_strictly(const std::string& text) {
  require_whole_json(text);
  Json json = Json::parse(text);
  RepeatedKeyFinder finder;
  Json::sax_parse(text, &finder);
  return json;
}

SavedPlan parse_plan(const std::string& text) {
  const Json json = parse_strictly(text);
  const bool is_newer =
      json.contains("format_version") && json.at("format_version") > plan_format_version;
  if (!json.contains("steps") && !is_newer)
    throw InputError("it is not a plan: it has no \"steps\"");
  require_format_version(json, plan_format_version);
  SavedPlan saved{json.at("mix"),
                  whole<std::size_t>(json.at("tasks"), "tasks"),
                  json.at("fingerprint"),
                  {.summary = json.value("summary", "a saved plan"),
                   .steps = {},
                   .as_graph = json.at("as_graph"),
                   .partition_sms = wholes(json.at("partition_sms"), "partition_sms"),
                   .explanation = json.value("explanation", std::vector<std::string>())}};
  saved.graph_analysis = whole<int>(json.value("graph_analysis", Json(1U)), "graph_analysis");
  require_list(json.at("steps"), "steps");
  for (const Json& step : json.at("steps")) {
    try {
      saved.plan.steps.push_back(parse_step(step));
    } catch (const InputError& error) {
      throw InputError(fmt::format("step {}: {}", saved.plan.steps.size(), error.what()));
    }
  }
  return saved;
}

}  // namespace

void SavedPlan::require_fit(const std::string& name, const Mix& other) const {
  if (fingerprint == fingerprint_of(other) && tasks == other.tasks.size()) return;
  const std::string cause =
      tasks == other.tasks.size()
          ? "its kernels, shapes or dependencies differ"
          : fmt::format("that had {} tasks and this has {}", tasks, other.tasks.size());
  throw InputError(fmt::format("the plan was made for {} and does not fit {}: {}",
                               mix == name ? "another mix" : mix, name, cause));
}

SavedPlan describe_plan(const std::string& name, const Mix& mix, const Plan& plan) {
  return {name, mix.tasks.size(), fingerprint_of(mix), plan};
}

std::string format_plan(const SavedPlan& saved, const std::string& device,
                        std::span<const Candidate> candidates) {
  Json steps = Json::array();
  for (const Step& step : saved.plan.steps) steps.push_back(to_json(step));
  Json considered = Json::array();
  for (const Candidate& candidate : candidates) considered.push_back(to_json(candidate));
  std::vector<std::string> members;
  const auto add = [&](const char* key, const std::string& value) {
    members.push_back(fmt::format("  \"{}\": {}", key, value));
  };
  add("format_version", dump(plan_format_version));
  add("mix", dump(saved.mix));
  add("tasks", dump(saved.tasks));
  add("fingerprint", dump(saved.fingerprint));
  if (saved.graph_analysis > 1) add("graph_analysis", dump(saved.graph_analysis));
  add("device", dump(device));
  add("summary", dump(saved.plan.summary));
  add("explanation", a_line_each(saved.plan.explanation));
  add("as_graph", dump(saved.plan.as_graph));
  add("partition_sms", dump(saved.plan.partition_sms));
  add("steps", a_line_each(steps));
  add("candidates", a_line_each(considered));
  return fmt::format("{{\n{}\n}}\n", fmt::join(members, ",\n"));
}

SavedPlan read_plan(const std::filesystem::path& path) { return parse_file(path, parse_plan); }

}  // namespace fatkernel
