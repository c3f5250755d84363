#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "harness/report/chrome_trace.hpp"
#include "harness/report/text.hpp"
#include "harness/support/text.hpp"
#include "tools/cli/verbs.hpp"

namespace fatkernel::cli {
namespace {

using Rows = std::vector<const Row*>;

std::string full_name(const Row& row) { return row.mix + '/' + row.strategy; }

bool is_named(const Row& row, const std::string& name) {
  return name == row.mix || name == full_name(row);
}

/// The mixes come first.
Rows traced_rows(const Results& results) {
  Rows rows;
  std::set<std::string> stems;
  for (const bool mixes : {true, false}) {
    for (const auto& [table, all] : results.tables) {
      if ((table == mixes_table) != mixes) continue;
      for (const Row& row : all) {
        if (has_trace(results, row) && stems.insert(stem_of(row)).second) rows.push_back(&row);
      }
    }
  }
  return rows;
}

/// Lists the strategies if the name starts with a known mix, and otherwise the mixes.
[[noreturn]] void fail_unknown(const std::string& name, const Rows& rows) {
  std::vector<std::string> known;
  std::set<std::string> mixes;
  std::set<std::string> of_this_mix;
  for (const Row* row : rows) {
    if (mixes.insert(row->mix).second) known.push_back(row->mix);
    known.push_back(full_name(*row));
    if (name.starts_with(row->mix + '/')) of_this_mix.insert(full_name(*row));
  }
  throw InputError(printable(fmt::format("this run has no trace of \"{}\"; it has {}{}", name,
                                         fmt::join(of_this_mix.empty() ? mixes : of_this_mix, ", "),
                                         did_you_mean(name, known))));
}

/// In the order of the names.
Rows picked(const Rows& rows, const std::vector<std::string>& names) {
  if (names.empty()) return rows;
  Rows kept;
  for (const std::string& name : names) {
    if (std::ranges::none_of(rows, [&](const Row* row) { return is_named(*row, name); })) {
      fail_unknown(name, rows);
    }
    for (const Row* row : rows) {
      if (is_named(*row, name) && std::ranges::count(kept, row) == 0) kept.push_back(row);
    }
  }
  return kept;
}

}  // namespace

ExitCode execute(const TraceCommand& command) {
  const Results results = read_results(command.folder);
  require_writable_beside(command.folder, results, command.output);
  const Rows rows = traced_rows(results);
  if (rows.empty()) {
    throw InputError(
        fmt::format("{} has no traces; a run of a mix stores them, and a sweep does not",
                    command.folder.string()));
  }
  ChromeTrace chrome(results.context);
  std::map<std::string, std::size_t> counts;  // Of traces, by what they hold.
  for (const Row* row : picked(rows, command.names)) {
    const StoredTrace stored = read_trace(command.folder, results, *row).value();
    chrome.add(*row, stored);
    ++counts[contents_of(stored)];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [contents, count] : counts) {
    parts.push_back(fmt::format("{} of {}", counted(count, "trace"), contents));
  }
  const std::size_t slices = chrome.slice_count();
  std::vector<File> files;
  files.push_back({command.output, std::move(chrome).finish()});
  write_files(files);
  fmt::print("Wrote {}: {}; {} slices in all. Open it at https://ui.perfetto.dev\n",
             printable(command.output.string()), fmt::join(parts, ", "), slices);
  return ExitCode::success;
}

}  // namespace fatkernel::cli
