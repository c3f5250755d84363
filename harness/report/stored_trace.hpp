// A row's traces, read back from a results folder.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "harness/model/trace.hpp"
#include "harness/report/result_folder.hpp"

namespace fatkernel {

struct StoredTrace {
  /// Its `tasks` are empty unless raw blocks were stored, and its `timeline` unless steps were.
  Trace trace;
  /// When each kernel ran on each SM, as `merge_blocks` gives it. Empty if only steps were stored.
  std::vector<Interval> stretches;
};

/// Nothing if the run stored no trace of this row. The blocks and stretches are put on the clock of
/// the timeline, if there is one. Throws InputError, naming the file, if one that the run wrote is
/// missing, cut short, malformed, of another row or of a newer format.
std::optional<StoredTrace> read_trace(const std::filesystem::path& folder, const Results& results,
                                      const Row& row);

}  // namespace fatkernel
