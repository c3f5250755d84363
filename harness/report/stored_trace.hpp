// A row's traces, read back from a results folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/trace.hpp"
#include "harness/report/result_folder.hpp"

namespace fatkernel {

/// Every `kernel` is an index into `kernels`, and nothing ends before it starts. SM ids are at most
/// 4,096, and at most `sm_count` of them occur. Times are under 2^53 ns, so a double holds them.
struct StoredTrace {
  /// Its `tasks` are empty unless raw blocks were stored, and its `timeline` unless steps were.
  Trace trace;
  /// When each kernel ran on each SM, as `merge_blocks` gives it. Empty if only steps were stored.
  std::vector<Interval> stretches;
};

/// Whether `read_trace` would give one. It reads no file.
bool has_trace(const Results& results, const Row& row);

/// Nothing if the run stored no trace of this row. The blocks and stretches are put on the clock of
/// the timeline, if there is one. Throws InputError, naming the file, if one that the run wrote is
/// missing, cut short, malformed, of another row or of a newer format.
std::optional<StoredTrace> read_trace(const std::filesystem::path& folder, const Results& results,
                                      const Row& row);

/// The contents of a `.blocks.json` file. Throws InputError.
Trace parse_raw_trace(const std::string& text);

}  // namespace fatkernel
