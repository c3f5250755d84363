// What changed between two runs. docs/regressions.md gives the rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/errors.hpp"
#include "harness/model/result.hpp"

namespace fatkernel {

struct ChangeRules {
  double threshold_pct = 5;
  bool by_wall_time = false;
  bool strict = false;  ///< Whether it fails if a row that had a time was not run.
  // Each is empty for all.
  std::vector<std::string> tables{};
  std::vector<std::string> mixes{};
  std::vector<std::string> strategies{};
};

/// In the order of display, which leaves the worst in view.
enum class ChangeKind : std::uint8_t {
  tie,
  untimed,  ///< Neither run has a time for it.
  added,
  recovered,  ///< It was wrong or skipped, and has a time.
  faster,
  slower,  ///< Beyond the noise, but not past the threshold.
  vanished,
  skipped,
  regressed,
  wrong,
};

struct Change {
  std::string table;
  std::optional<Row> before;
  std::optional<Row> after;
  ChangeKind kind = ChangeKind::tie;
  std::optional<double> slower_pct{};  ///< Present if and only if two times were compared.
  /// If the rules say so, or only one of the two is gated, so that their GPU times differ in kind.
  bool by_wall_time = false;
  std::string excuse{};  ///< Why a row that is slower past the threshold has not regressed.

  [[nodiscard]] const Row& row() const { return after ? *after : *before; }
  /// Whether the old run's time has nothing to be compared with.
  [[nodiscard]] bool is_lost() const;
};

/// Requires a row that has times.
Summary time_of(const Row& row, bool by_wall_time);

/// One for each row of either run that the rules pick, and for each wrong one of `after`. Throws
/// InputError if the rules name what neither run has, or if the runs share none of those rows.
std::vector<Change> find_changes(const Tables& before, const Tables& after,
                                 const ChangeRules& rules);

/// 1 for a regression, a wrong output or a timed row that is now skipped, else 2 if no two times
/// were compared, else 0.
ExitCode exit_code_of(const std::vector<Change>& changes, const ChangeRules& rules);

/// A sentence for each difference that bears on timing.
std::vector<std::string> context_differences(const RunContext& before, const RunContext& after);

/// A section for each kind of change, and last a line that sums them up.
std::string format_changes(const std::vector<Change>& changes, const ChangeRules& rules);

}  // namespace fatkernel
