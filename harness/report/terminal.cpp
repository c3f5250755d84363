#include "harness/report/terminal.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <fmt/format.h>

#include "harness/report/text.hpp"
#include "harness/report/verdict.hpp"

namespace fatkernel {
namespace {

std::string gpu_time(const Row& row) {
  if (!row.times) return name_of(row.status);
  const char* const mark = row.times->gated_us ? "+" : "*";
  return three_digits(row.times->gpu_us.median) + (row.times->gated ? "" : mark);
}

std::string rounded(std::optional<double> value, int decimals) {
  if (!value) return "";
  const bool rounds_to_zero = std::abs(*value) < 0.5 * std::pow(10, -decimals);  // Not "-0.0".
  return fmt::format("{:.{}f}", rounds_to_zero ? 0 : *value, decimals);
}

/// A count as it is, and anything else to about three digits.
std::string figure(double value) {
  if (value == std::round(value)) return rounded(value, 0);
  return std::abs(value) < 0.005 ? "0.00" : three_digits(value);
}

Line full_line(const std::string& name, const Row& row) {
  const SmMetrics sm = row.sm.value_or(SmMetrics{});
  const Times times = row.times.value_or(Times{});
  const auto timed = [&](const std::string& cell) { return row.times ? cell : ""; };
  const auto traced = [&](const std::string& cell) { return row.sm ? cell : ""; };
  return {name,
          row.strategy,
          gpu_time(row),
          timed(three_digits(times.gpu_us.p05) + "-" + three_digits(times.gpu_us.p95)),
          rounded(row.speedup, 2),
          timed(three_digits(times.wall_us)),
          timed(three_digits(times.submit_us)),
          row.launches ? std::to_string(*row.launches) : "",
          traced(rounded(sm.idle_pct, 0)),
          traced(rounded(sm.imbalance_pct, 0)),
          traced(three_digits(sm.tail_us)),
          rounded(row.trace_overhead_pct, 1),
          row.plan};
}

std::string full_table(const std::vector<Heat>& table) {
  std::vector<Line> lines = {{"mix", "strategy", "gpu_us", "p05-p95", "speedup", "wall_us",
                              "submit_us", "launches", "idle%", "imbal%", "tail_us", "trace%",
                              "plan"}};
  for (const Heat& heat : table) {
    for (const Row& row : heat) {
      lines.push_back(full_line(&row == heat.data() ? heat_name(heat) : "", row));
    }
  }
  return align(lines, 2) +
         "idle%, imbal% and tail_us describe the SMs in a traced run, which took trace% longer.\n";
}

/// A study's own figures if it has any, and otherwise the winners and what limits the first.
std::string remark(const Heat& heat) {
  std::vector<std::string> parts;
  for (const Row& row : heat) {
    for (const auto& [name, value] : row.extras) {
      parts.push_back(fmt::format("{} {:.2f} {}", row.strategy, value, name));
    }
  }
  if (!parts.empty() || heat.size() == 1) return fmt::format("{}", fmt::join(parts, ", "));
  const std::vector<std::string> best = winners(heat);
  if (best.empty()) return "";
  const std::string& limit = std::ranges::find(heat, best.front(), &Row::strategy)->limit;
  return fmt::format("{}{}", fmt::join(best, " = "), limit.empty() ? "" : " (" + limit + ")");
}

/// A line per heat and a column per strategy.
std::string brief_table(const std::string& name, const std::vector<Heat>& table) {
  Line strategies;
  for (const Heat& heat : table) {
    for (const Row& row : heat) {
      if (std::ranges::count(strategies, row.strategy) == 0) strategies.push_back(row.strategy);
    }
  }
  std::vector<Line> lines = {{name + " (gpu_us)"}};
  lines.front().insert(lines.front().end(), strategies.begin(), strategies.end());
  const bool has_winners = strategies.size() > 1 && table.front().front().extras.empty();
  lines.front().emplace_back(has_winners ? "fastest" : "");
  for (const Heat& heat : table) {
    Line& line = lines.emplace_back(Line{heat_name(heat)});
    for (const std::string& strategy : strategies) {
      const auto row = std::ranges::find(heat, strategy, &Row::strategy);
      line.push_back(row == heat.end() ? "" : gpu_time(*row));
    }
    line.push_back(remark(heat));
  }
  return align(lines, 1);
}

/// A line per row, with the study's own columns.
std::string figures_table(const std::string& name, const std::vector<Row>& rows,
                          const std::set<std::string>& columns) {
  std::vector<Line> lines = {{name, "strategy", "gpu_us", "wall_us"}};
  lines.front().insert(lines.front().end(), columns.begin(), columns.end());
  lines.front().emplace_back("plan");
  for (const Row& row : rows) {
    Line& line = lines.emplace_back(Line{heat_name({row}), row.strategy, gpu_time(row),
                                         row.times ? three_digits(row.times->wall_us) : ""});
    for (const std::string& column : columns) {
      const auto found = row.extras.find(column);
      line.push_back(found == row.extras.end() ? "" : figure(found->second));
      if (row.labels.contains(column)) line.back() = row.labels.at(column);
    }
    line.push_back(row.plan);
  }
  return align(lines, 2);
}

/// A table for each run of mixes that have the same columns.
std::vector<std::string> figures_tables(const std::string& name, const std::vector<Row>& rows) {
  std::map<std::string, std::set<std::string>> columns_of;
  for (const Row& row : rows) {
    std::set<std::string>& columns = columns_of[row.mix];
    for (const auto& [column, value] : row.extras) columns.insert(column);
    for (const auto& [column, text] : row.labels) columns.insert(column);
  }
  std::vector<std::string> tables;
  for (auto first = rows.begin(); first != rows.end();) {
    const std::set<std::string>& columns = columns_of[first->mix];
    const auto last = std::find_if(first, rows.end(),
                                   [&](const Row& row) { return columns_of[row.mix] != columns; });
    tables.push_back(figures_table(name, {first, last}, columns));
    first = last;
  }
  return tables;
}

/// The notes on a study's timed rows, each once, with the mixes that have it.
std::string cautions(const std::string& name, const std::vector<Row>& rows) {
  std::map<std::string, std::set<std::string>> mixes_by_note;
  for (const Row& row : rows) {
    if (row.times && !row.note.empty()) mixes_by_note[row.note].insert(row.mix);
  }
  std::string text;
  for (const auto& [note, mixes] : mixes_by_note) {
    text += fmt::format("{} ({}): {}\n", name, fmt::join(mixes, ", "), note);
  }
  return text;
}

/// What the tables' marks mean, and why rows have no time. Rows that share a reason share a line.
std::string footnotes(const Tables& tables) {
  bool ungated = false;
  bool slowed_by_gate = false;
  std::string text;
  for (const auto& [name, rows] : tables) {
    for (const Heat& heat : heats(rows)) {
      std::map<std::string, Line> strategies_by_note;
      for (const Row& row : heat) {
        ungated = ungated || (row.times && row.times->blocks_host());
        slowed_by_gate = slowed_by_gate || (row.times && row.times->gated_us);
        if (row.times) continue;
        strategies_by_note[fmt::format("{}: {}", name_of(row.status), row.note)].push_back(
            row.strategy);
      }
      for (const auto& [note, strategies] : strategies_by_note) {
        text += fmt::format("{}, {}: {}\n", heat_name(heat), fmt::join(strategies, ", "), note);
      }
    }
  }
  if (slowed_by_gate) {
    text.insert(
        0,
        "+ Launched on an idle GPU: queued ahead, it takes longer than the whole of such a run.\n");
  }
  if (!ungated) return text;
  return "* Ungated: the host could not queue it all ahead, so this time includes waiting for "
         "launches,\n  which inflates any speed-up over it.\n" +
         text;
}

}  // namespace

std::string format_tables(const Tables& tables) {
  std::vector<std::string> sections;
  for (const auto& [name, rows] : tables) {
    if (name == mixes_table || rows.empty()) continue;
    if (std::ranges::any_of(
            rows, [](const Row& row) { return row.extras.size() + row.labels.size() > 1; })) {
      std::ranges::move(figures_tables(name, rows), std::back_inserter(sections));
    } else {
      sections.push_back(brief_table(name, heats(rows)));
    }
    sections.back() += cautions(name, rows);
  }
  std::string verdicts;
  if (tables.contains(mixes_table)) {
    std::vector<Heat> mixes = heats(tables.at(mixes_table));
    std::ranges::stable_partition(mixes, [](const Heat& h) { return h[0].cache == Cache::cold; });
    sections.push_back(full_table(mixes));
    for (const Heat& heat : mixes) {
      verdicts += verdict(heat) + '\n';
      for (const std::string& line : describe_findings(heat)) verdicts += "  " + line + '\n';
      for (const Row& row : heat) {
        if (row.explanation.empty()) continue;
        const std::string indent = fmt::format("\n{:{}}", "", row.strategy.size() + 4);
        verdicts += fmt::format("  {}: {}\n", row.strategy, fmt::join(row.explanation, indent));
      }
    }
  }
  sections.push_back(footnotes(tables));
  sections.push_back(verdicts);
  std::erase(sections, "");
  return printable_lines(fmt::format("{}", fmt::join(sections, "\n")));
}

std::string format_commits(const RunContext& context) {
  std::string text = context.commit;
  for (const auto& [commit, tables] : context.other_commits) {
    text += fmt::format(" ({}: {})", fmt::join(tables, ", "), commit);
  }
  return text;
}

std::string format_context(const RunContext& context) {
  return fmt::format("{} ({} SMs), CUDA {}, commit {}, {}", context.gpu.name, context.gpu.sm_count,
                     context.toolkit, format_commits(context), context.date);
}

}  // namespace fatkernel
