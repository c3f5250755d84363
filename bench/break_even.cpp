#include "bench/break_even.hpp"

#include <map>
#include <string>

#include <fmt/core.h>

#include "harness/plan/strategy.hpp"

namespace fatkernel::bench {

void note_break_even(std::span<Row> rows) {
  constexpr double least_speedup = 1.1;  // A busy host moves a copy's time by half as much.
  std::map<std::string, Times> serial;
  for (const Row& row : rows) {
    if (row.strategy == baseline_strategy && row.times) serial[row.params] = *row.times;
  }
  const auto note_first = [&](const char* column, double (*time_us)(const Times&)) {
    std::map<std::string, Row*> first_gain;
    for (Row& row : rows) {
      if (!row.times || !serial.contains(row.params)) continue;
      if (time_us(serial[row.params]) >= least_speedup * time_us(*row.times)) {
        first_gain.try_emplace(row.strategy, &row);
      } else {
        first_gain.erase(row.strategy);
      }
    }
    for (const auto& [variant, row] : first_gain) {
      row->add_note(fmt::format("{} pays in {} from this size on", variant, column));
    }
  };
  note_first("gpu_us", [](const Times& times) { return times.gpu_us.median; });
  note_first("wall_us", [](const Times& times) { return times.wall_us; });
}

}  // namespace fatkernel::bench
