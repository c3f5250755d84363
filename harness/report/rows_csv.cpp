#include "harness/report/rows_csv.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/report/csv_fields.hpp"
#include "harness/report/text.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

using Cells = std::vector<std::pair<std::string, std::string>>;  // Column and cell.

constexpr std::string_view line_separator = " | ";  // So that a row stays on one line.

/// A line's own bars are doubled.
std::string join_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (&line != lines.data()) text += line_separator;
    for (const char c : line) text.append(c == '|' ? 2 : 1, c);
  }
  return text;
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines(text.empty() ? 0 : 1);
  while (!text.empty()) {
    if (text.starts_with(line_separator)) {
      lines.emplace_back();
      text.remove_prefix(line_separator.size());
    } else {
      lines.back() += text.front();
      text.remove_prefix(text.starts_with("||") ? 2 : 1);
    }
  }
  return lines;
}

std::string cell_of(std::optional<double> value) {
  return value ? fmt::format("{:.3f}", *value) : "";
}

/// The columns that every table has.
Cells fixed_cells(const Row& row) {
  const Times times = row.times.value_or(Times{});
  const SmMetrics sm = row.sm.value_or(SmMetrics{});
  const auto timed = [&](const std::string& cell) { return row.times ? cell : ""; };
  const auto traced = [&](double value) { return row.sm ? cell_of(value) : ""; };
  return {{"mix", protect_text(row.mix)},
          {"params", protect_text(row.params)},
          {"strategy", protect_text(row.strategy)},
          {"cache", name_of(row.cache)},
          {"device", protect_text(row.device)},
          {"status", name_of(row.status)},
          {"timing", timed(times.gated ? "gated" : "ungated")},
          {"tasks", std::to_string(row.tasks)},
          {"launches", row.launches ? std::to_string(*row.launches) : ""},
          {"samples", timed(std::to_string(times.samples))},
          {"gpu_us", timed(cell_of(times.gpu_us.median))},
          {"gpu_us_p05", timed(cell_of(times.gpu_us.p05))},
          {"gpu_us_p95", timed(cell_of(times.gpu_us.p95))},
          {"gpu_us_noise", timed(cell_of(times.gpu_us.noise))},
          {"wall_us", timed(cell_of(times.wall_us))},
          {"submit_us", timed(cell_of(times.submit_us))},
          {"speedup", cell_of(row.speedup)},
          {"floor_us", cell_of(row.floor_us)},
          {"sm_idle_pct", traced(sm.idle_pct)},
          {"sm_imbalance_pct", traced(sm.imbalance_pct)},
          {"tail_us", traced(sm.tail_us)},
          {"trace_overhead_pct", cell_of(row.trace_overhead_pct)},
          {"tune_s", cell_of(row.tune_s)},
          {"verified", row.status == Status::ok ? "true" : "false"},
          {"limit", protect_text(row.limit)},
          {"plan", protect_text(row.plan)},
          {"explanation", protect_text(join_lines(row.explanation))},
          {"note", protect_text(row.note)}};
}

/// The row's numbers that stand only in the tables where some row has them.
std::map<std::string, double> optional_numbers(const Row& row) {
  std::map<std::string, double> numbers = row.extras;
  const Times times = row.times.value_or(Times{});
  if (row.search_speedup) numbers["search_speedup"] = *row.search_speedup;
  if (times.gated_us) numbers["gated_us"] = *times.gated_us;
  if (times.other_mode) {
    numbers["other_gpu_us"] = times.other_mode->gpu_us;
    numbers["other_pct"] = times.other_mode->share_pct;
  }
  return numbers;
}

void require_fixed_columns(const CsvHeader& header, std::size_t line) {
  for (const auto& [name, cell] : fixed_cells({})) {
    if (header.contains(name) || name == "limit") continue;
    throw InputError(
        fmt::format("line {}: there is no column {}; the first line must be the header, with "
                    "commas, semicolons or tabs between columns",
                    line, name));
  }
}

Times parse_times(const CsvFields& fields) {
  const auto length = [&](const char* column) {
    const double value = fields.number(column);
    if (value < 0 || value > 1e15) fields.fail(column, "a time from 0 to 1e15");
    return value;
  };
  const auto time = [&](const char* column) {
    if (fields.number(column) < 1e-6) fields.fail(column, "a time above 0");
    return length(column);
  };
  const auto has = [&](const char* column) { return !fields.text(column).empty(); };
  Times times{.gated = fields.one_of("timing", {"gated", "ungated"}) == 0,
              .samples = fields.count("samples"),
              .gpu_us = {time("gpu_us"), length("gpu_us_p05"), length("gpu_us_p95"),
                         length("gpu_us_noise")},
              .wall_us = time("wall_us"),
              .submit_us = length("submit_us")};
  if (has("gated_us")) times.gated_us = time("gated_us");
  if (times.gated && times.gated_us) fields.fail("gated_us", "empty, as it is for a gated row");
  if (has("other_gpu_us") || has("other_pct")) {
    times.other_mode = {time("other_gpu_us"), fields.number("other_pct")};
    if (const double pct = times.other_mode->share_pct; pct <= 0 || pct >= 100) {
      fields.fail("other_pct", "a share between 0 and 100");
    }
  }
  return times;
}

/// A row that is not verified must not show a time. Spreadsheets save the word in their language.
void require_verified(const CsvFields& fields) {
  static const std::set<std::string> words = {"true", "True",      "TRUE",       "WAHR",
                                              "VRAI", "VERDADERO", "VERDADEIRO", "VERO",
                                              "WAAR", "SANT",      "PRAWDA",     "ИСТИНА"};
  if (!words.contains(fields.text("verified"))) fields.fail("verified", "true");
}

Row parse_row(const CsvFields& fields) {
  Row row{.mix = fields.text("mix"),
          .params = fields.text("params"),
          .strategy = fields.text("strategy"),
          .cache = static_cast<Cache>(fields.one_of("cache", {"warm", "cold"})),
          .device = fields.text("device"),
          .status = static_cast<Status>(fields.one_of("status", {"ok", "wrong", "skipped"})),
          .plan = fields.text("plan"),
          .note = fields.text("note"),
          .tasks = fields.count("tasks")};
  if (row.status != Status::ok) return row;
  require_verified(fields);
  if (!fields.text("launches").empty()) row.launches = fields.count("launches");
  row.times = parse_times(fields);
  row.speedup = fields.number_if_any("speedup");
  row.floor_us = fields.number_if_any("floor_us");
  row.tune_s = fields.number_if_any("tune_s");
  row.search_speedup = fields.number_if_any("search_speedup");
  row.explanation = split_lines(fields.text("explanation"));
  if (const std::optional<double> idle_pct = fields.number_if_any("sm_idle_pct")) {
    row.sm = {*idle_pct, fields.number("sm_imbalance_pct"), fields.number("tail_us")};
  }
  row.trace_overhead_pct = fields.number_if_any("trace_overhead_pct");
  row.limit = fields.text("limit");
  return row;
}

}  // namespace

std::string format_rows(std::span<const Row> rows) {
  std::set<std::string> extras;
  for (const Row& row : rows) {
    for (const auto& [name, value] : optional_numbers(row)) extras.insert(name);
    for (const auto& [name, text] : row.labels) extras.insert(name);
  }
  std::vector<std::string> line;
  for (const auto& [name, cell] : fixed_cells({})) line.push_back(name);
  for (const std::string& name : extras) line.push_back(protect_text(name));
  std::string text = format_csv_line(line);
  for (const Row& row : rows) {
    line.clear();
    for (const auto& [name, cell] : fixed_cells(row)) line.push_back(cell);
    const std::map<std::string, double> numbers = optional_numbers(row);
    for (const std::string& name : extras) {
      line.push_back(numbers.contains(name) ? cell_of(numbers.at(name)) : "");
      if (row.labels.contains(name)) line.back() = protect_text(row.labels.at(name));
    }
    text += format_csv_line(line);
  }
  return text;
}

std::vector<Row> parse_rows(std::string_view text) {
  const Csv csv = parse_csv(text);
  if (csv.records.empty()) throw InputError("it is cut short: the file is empty");
  const CsvRecord& names = csv.records.front();
  std::set<std::string> fixed = {"gated_us", "other_gpu_us", "other_pct", "search_speedup"};
  for (const auto& [name, cell] : fixed_cells({})) fixed.insert(name);
  const CsvHeader header = parse_header(names, fixed);
  require_fixed_columns(header, names.line);
  const char decimal_mark = decimal_mark_of(
      csv, header, {"gpu_us", "gpu_us_p05", "gpu_us_p95", "gpu_us_noise", "wall_us", "speedup"});
  CsvHeader extras = header;
  for (const std::string& name : fixed) extras.erase(name);

  std::vector<Row> rows;
  std::set<std::tuple<std::string, std::string, std::string, Cache>> seen;
  for (const CsvRecord& record : std::span(csv.records).subspan(1)) {
    const CsvFields fields(header, names.cells.size(), record, decimal_mark);
    Row& row = rows.emplace_back(parse_row(fields));
    if (!seen.emplace(row.mix, row.params, row.strategy, row.cache).second) {
      throw InputError(fmt::format("line {}: {} is here twice", record.line,
                                   printable(row.mix + '/' + row.strategy)));
    }
    for (const auto& [name, position] : extras) {
      if (fields.is_number(name)) {
        row.extras[name] = fields.number(name);
      } else if (const std::string cell = fields.text(name); !cell.empty()) {
        row.labels[name] = cell;
      }
    }
  }
  return rows;
}

std::string digest_of(std::span<const Row> rows) {
  std::uint64_t sum = 0;
  for (const Row& row : rows) {
    // The reader keeps only these of a row that has no time.
    const Row untimed{.mix = row.mix,
                      .params = row.params,
                      .strategy = row.strategy,
                      .cache = row.cache,
                      .device = row.device,
                      .status = row.status,
                      .plan = row.plan,
                      .note = row.note,
                      .tasks = row.tasks,
                      .extras = row.extras,
                      .labels = row.labels};
    sum += stable_hash(format_rows({row.times ? &row : &untimed, 1}));
  }
  return fmt::format("{:016x}", sum);
}

}  // namespace fatkernel
