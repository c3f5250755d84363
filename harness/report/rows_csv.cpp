#include "harness/report/rows_csv.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/report/csv.hpp"

namespace fatkernel {
namespace {

using Cells = std::vector<std::pair<std::string, std::string>>;  // Column and cell.

constexpr std::string_view line_separator = " | ";  // So that a row stays on one line.

std::string cell_of(std::optional<double> value) {
  return value ? fmt::format("{:.3f}", *value) : "";
}

/// The columns that every table has.
Cells fixed_cells(const Row& row) {
  const Times times = row.times.value_or(Times{});
  const SmMetrics sm = row.sm.value_or(SmMetrics{});
  const auto timed = [&](const std::string& cell) { return row.times ? cell : ""; };
  const auto traced = [&](double value) { return row.sm ? cell_of(value) : ""; };
  return {
      {"mix", protect_text(row.mix)},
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
      {"explanation", protect_text(fmt::format("{}", fmt::join(row.explanation, line_separator)))},
      {"note", protect_text(row.note)}};
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

std::optional<double> to_number(const std::string& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc() && end == text.data() + text.size();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

using Header = std::map<std::string, std::size_t>;  // Each column's position.

Header parse_header(const CsvRecord& record) {
  Header header;
  for (std::size_t i = 0; i < record.cells.size(); ++i) {
    const std::string name = trimmed(record.cells[i]);
    if (!name.empty() && !header.emplace(name, i).second) {
      throw InputError(fmt::format("line {}: there are two columns {}", record.line, name));
    }
  }
  if (record.cells.size() == 1 && record.cells[0].find_first_of(";\t") != std::string::npos) {
    throw InputError(fmt::format(
        "line {}: the columns are separated by semicolons or tabs; save the file as UTF-8 with "
        "commas between columns and points in numbers",
        record.line));
  }
  for (const auto& [name, cell] : fixed_cells({})) {
    if (header.contains(name) || name == "limit") continue;
    throw InputError(
        fmt::format("line {}: there is no column {}; the first line must be the "
                    "header, in UTF-8 with commas between columns",
                    record.line, name));
  }
  return header;
}

/// One record's cells, by column.
class Fields {
 public:
  Fields(const Header& header, const CsvRecord& record) : header_(header), record_(record) {}

  [[nodiscard]] std::string text(const std::string& column) const {
    if (!header_.contains(column)) return "";
    return unprotect_text(trimmed(record_.cells[header_.at(column)]));
  }

  [[nodiscard]] double number(const std::string& column) const {
    const std::optional<double> value = to_number(text(column));
    if (!value) fail(column, "a number such as 1234.5");
    return *value;
  }

  [[nodiscard]] double time(const std::string& column) const {
    if (number(column) <= 0) fail(column, "a time above 0");
    return number(column);
  }

  [[nodiscard]] std::size_t count(const std::string& column) const {
    const double value = number(column);
    if (value < 0 || value > 1e15 || value != std::floor(value)) fail(column, "a count");
    return static_cast<std::size_t>(value);
  }

  [[nodiscard]] std::optional<double> number_if_any(const std::string& column) const {
    return text(column).empty() ? std::nullopt : std::optional(number(column));
  }

  /// The position in `words` of the cell's word.
  [[nodiscard]] std::size_t one_of(const std::string& column,
                                   std::initializer_list<std::string_view> words) const {
    const auto* word = std::ranges::find(words, text(column));
    if (word == words.end()) fail(column, fmt::format("{}", fmt::join(words, " or ")));
    return word - words.begin();
  }

 private:
  [[noreturn]] void fail(const std::string& column, const std::string& expected) const {
    throw InputError(
        fmt::format("line {}: {} is \"{}\", not {}", record_.line, column, text(column), expected));
  }

  const Header& header_;
  const CsvRecord& record_;
};

Row parse_row(const Fields& fields) {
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
  (void)fields.one_of("verified", {"true", "TRUE"});  // Or its time must not be shown.
  if (!fields.text("launches").empty()) row.launches = fields.count("launches");
  row.times = {.gated = fields.one_of("timing", {"gated", "ungated"}) == 0,
               .samples = fields.count("samples"),
               .gpu_us = {fields.time("gpu_us"), fields.number("gpu_us_p05"),
                          fields.number("gpu_us_p95"), fields.number("gpu_us_noise")},
               .wall_us = fields.time("wall_us"),
               .submit_us = fields.number("submit_us")};
  row.speedup = fields.number_if_any("speedup");
  row.floor_us = fields.number_if_any("floor_us");
  row.tune_s = fields.number_if_any("tune_s");
  const std::string explanation = fields.text("explanation");
  for (const auto line : std::views::split(explanation, line_separator)) {
    row.explanation.emplace_back(line.begin(), line.end());
  }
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
    for (const auto& [name, value] : row.extras) extras.insert(name);
    for (const auto& [name, text] : row.labels) extras.insert(name);
  }
  std::vector<std::string> line;
  for (const auto& [name, cell] : fixed_cells({})) line.push_back(name);
  line.insert(line.end(), extras.begin(), extras.end());
  std::string text = format_csv_line(line);
  for (const Row& row : rows) {
    line.clear();
    for (const auto& [name, cell] : fixed_cells(row)) line.push_back(cell);
    for (const std::string& name : extras) {
      line.push_back(row.extras.contains(name) ? cell_of(row.extras.at(name)) : "");
      if (row.labels.contains(name)) line.back() = protect_text(row.labels.at(name));
    }
    text += format_csv_line(line);
  }
  return text;
}

std::vector<Row> parse_rows(std::string_view text) {
  const std::vector<CsvRecord> records = parse_csv(text);
  if (records.empty()) throw InputError("the file is empty");
  const Header header = parse_header(records.front());
  Header extras = header;
  for (const auto& [name, cell] : fixed_cells({})) extras.erase(name);

  std::vector<Row> rows;
  std::set<std::tuple<std::string, std::string, std::string, Cache>> seen;
  for (const CsvRecord& record : std::span(records).subspan(1)) {
    if (record.cells.size() != records.front().cells.size()) {
      throw InputError(fmt::format("line {}: there are {} cells, but the header has {}",
                                   record.line, record.cells.size(), records.front().cells.size()));
    }
    const Fields fields(header, record);
    Row& row = rows.emplace_back(parse_row(fields));
    if (!seen.emplace(row.mix, row.params, row.strategy, row.cache).second) {
      throw InputError(
          fmt::format("line {}: {}/{} is here twice", record.line, row.mix, row.strategy));
    }
    for (const auto& [name, position] : extras) {
      const std::string cell = fields.text(name);
      if (const auto value = to_number(cell)) {
        row.extras[name] = *value;
      } else if (!cell.empty()) {
        row.labels[name] = cell;
      }
    }
  }
  return rows;
}

}  // namespace fatkernel
