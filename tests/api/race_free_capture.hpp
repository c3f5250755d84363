#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "tests/api/graphs.hpp"

namespace fatkernel::test {

/// Captures work on several streams, with an event wherever two of them would race for an array.
class RaceFreeCapture {
 public:
  using Arrays = std::vector<const void*>;

  explicit RaceFreeCapture(std::size_t lanes)
      : capture_(lanes), events_(lanes), awaited_(lanes, Counts(lanes)) {}

  void add(std::size_t lane, const Arrays& reads, const Arrays& writes,
           const std::function<void(cudaStream_t)>& queue) {
    for (const void* array : reads) wait(lane, written_[array]);
    for (const void* array : writes) wait(lane, used_[array]);
    queue(capture_.stream(lane));
    events_[lane].push_back(capture_.record(lane));

    const auto note = [&](Counts& counts) {
      counts.resize(events_.size());
      counts[lane] = events_[lane].size();
    };
    for (const void* array : reads) note(used_[array]);
    for (const void* array : writes) {
      written_[array] = used_[array] = {};  // Whatever follows this write follows those uses too.
      note(written_[array]);
      note(used_[array]);
    }
  }

  Graph end() { return capture_.end(); }

 private:
  using Counts = std::vector<std::size_t>;  // How much of each lane's work.

  void wait(std::size_t lane, const Counts& needed) {
    for (std::size_t other = 0; other < needed.size(); ++other) {
      if (other == lane || needed[other] <= awaited_[lane][other]) continue;
      capture_.wait(lane, events_[other][needed[other] - 1]);
      awaited_[lane][other] = needed[other];
    }
  }

  Capture capture_;
  std::vector<std::vector<cudaEvent_t>> events_;
  std::vector<Counts> awaited_;
  std::map<const void*, Counts> written_;
  std::map<const void*, Counts> used_;
};

}  // namespace fatkernel::test
