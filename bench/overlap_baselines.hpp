// A plan's kernels without its copies and library calls, and those without the kernels. Their times
// say how much the one half hides of the other.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/measure/autotuner.hpp"

namespace fatkernel::bench {

/// The plan's kernels, and its other steps, each on their lanes and with the edges among them.
/// Neither part runs the whole mix, so they serve only as yardsticks.
std::pair<Plan, Plan> split_off_kernels(const Mix& mix, const Plan& plan);

/// The baselines of several rows' plans, to be timed in turns with the plans themselves: the speed
/// of a link that is shared drifts by more than they differ.
class OverlapBaselines {
 public:
  explicit OverlapBaselines(const MeasurementContext& context) : context_(context) {}

  /// Running the others, the kernels and the others again must give the right answer, or this
  /// throws WrongResultError. So no kernel may need another's result by way of a copy or a call.
  void add(const Plan& plan, Row& row);

  [[nodiscard]] const std::vector<std::function<Sample()>>& sources() const { return sources_; }

  /// Takes each source's samples of each repetition. A row that has times gets `overlap_figures`.
  void report(std::span<const std::vector<Samples>> series) const;

 private:
  struct Entry {
    Plan plan;
    std::size_t first_source;
    std::vector<Row*> rows;
  };

  const MeasurementContext& context_;
  std::vector<Entry> entries_;
  std::vector<std::function<Sample()>> sources_;
};

struct BaselineTimes {
  double kernels_us;
  double others_us;
  double events_us;  ///< Two events with nothing between, whose cost is in every time.
};

/// Those times as columns, and `hidden_pct`: the share of the others' time that did not add to the
/// kernels'. It is below 0 if the two get in each other's way. Kernels that are shorter than the
/// others can hide only `hidden_limit_pct` of them.
std::map<std::string, double> overlap_figures(double together_us, const BaselineTimes& times,
                                              const std::string& others_column);

}  // namespace fatkernel::bench
