#include <gmock/gmock.h>

#include "harness/report/verdict.hpp"
#include "tests/support/rows.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

class SweepVerdict : public testing::Test {
 protected:
  void add(const std::string& params, double fat_us, double graph_us, Cache cache = Cache::warm) {
    for (Row row : {timed_row("m", "fat", fat_us), timed_row("m", "graph", graph_us)}) {
      row.params = params;
      row.cache = cache;
      rows.push_back(row);
    }
  }
  std::vector<Row> rows;
};

TEST_F(SweepVerdict, SaysWhereTheWinnerChanges) {
  add("n=1", 10, 20);
  add("n=2", 10, 20);
  add("n=4", 30, 20);
  EXPECT_THAT(sweep_verdicts(rows),
              ElementsAre("m: the winner changes: fat wins from n=1 to n=2; graph wins at n=4"));
}

TEST_F(SweepVerdict, ATieOrAPointWithNoTimesIsNoChange) {
  add("n=1", 10, 10);
  EXPECT_THAT(sweep_verdicts(rows),
              ElementsAre("m: the winner does not change: fat and graph tie at n=1"));
  rows.emplace_back(untimed_row("m", "fat", Status::skipped, "")).params = "n=2";
  add("n=4", 20, 10);
  add("n=8", 10, 10);
  EXPECT_THAT(sweep_verdicts(rows),
              ElementsAre("m: the winner does not change: graph wins or ties from n=1 to n=8"));
}

TEST_F(SweepVerdict, AGridHasALineForEachRowAndCacheState) {
  add("k=1 n=1", 10, 20);
  add("k=1 n=1", 30, 20, Cache::cold);
  add("k=1 n=2", 30, 20);
  add("k=2 n=1", 10, 20);
  EXPECT_THAT(sweep_verdicts(rows),
              ElementsAre("m k=1: the winner changes: fat wins at n=1; graph wins at n=2",
                          "m k=1 (cold): the winner does not change: graph wins at n=1",
                          "m k=2: the winner does not change: fat wins at n=1"));
}

}  // namespace
}  // namespace fatkernel::test
