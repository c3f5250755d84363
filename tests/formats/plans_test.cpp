// Plans of version 1 open whole, and still fit what they were made for.
#include "harness/plan/check.hpp"
#include "harness/report/plan_json.hpp"
#include "tests/formats/samples.hpp"
#include "tests/graph/paper_graph.hpp"

namespace fatkernel::test {
namespace {

TEST_F(Version1, EveryKeyOfAPlanKeepsItsMeaning) {
  const SavedPlan saved = read_plan(at("plans/every_key.json"));
  EXPECT_EQ(saved.mix, "made up");
  EXPECT_EQ(saved.tasks, 7U);
  EXPECT_EQ(saved.fingerprint, "0123456789abcdef");
  const Plan wanted{.summary = "every key",
                    .steps = {{.tasks = {1, 0},
                               .dispatch = Dispatch::ladder,
                               .urgent = true,
                               .prefetch = true,
                               .coarsening = 4},
                              {.tasks = {2},
                               .dispatch = Dispatch::range_search,
                               .form = Form::tickets,
                               .start = Start::beside,
                               .carve_out_pct = 20},
                              {.tasks = {3},
                               .dispatch = Dispatch::block_table,
                               .form = Form::resident,
                               .start = Start::early,
                               .resident_blocks = 264},
                              {.tasks = {4, 5},
                               .lane = 1,
                               .after = {2},
                               .partition = 1,
                               .min_shared_bytes = 4096,
                               .blocking = true},
                              {.tasks = {6}}},
                    .partition_sms = {8, 124},
                    .explanation = {"It is read, and never run."}};
  EXPECT_EQ(saved.plan, wanted);
}

TEST_F(Version1, APlanFitsItsBuiltInMix) {
  const std::string command = "fatkernel-bench --benchmark_list_tests --plan ";
  EXPECT_THAT(run(command + "plans/skew.auto.warm.json").out, testing::EndsWith("skew/saved\n"));
  expect_newer_refused("plans/skew.auto.warm.json", command + "plans/skew.auto.warm.json");
}

TEST_F(Version1, APlanFitsItsMixFile) {
  const std::string command =
      "fatkernel export mixes/every_key.yaml --plan plans/every_key.fat.json";
  EXPECT_THAT(run(command).out, testing::StartsWith("Exported saved (two fat launches)"));
  expect_newer_refused("plans/every_key.fat.json", command);
}

TEST_F(Version1, APlanFitsItsGraph) {
  PaperGraph paper;
  paper.options.buffers = {named(array(0)), named(array(1)), named(array(2))};
  paper.copy(pinned_array(0), array(0));
  paper.launch("scale", {array(0), array(1), 64});
  paper.launch("scale", {array(0), array(2), 64});
  const Mix& mix = paper.import().mix;
  const SavedPlan saved = read_plan(at("plans/graph.json"));
  EXPECT_EQ(saved.fingerprint, describe_plan("graph", mix, {}).fingerprint);
  EXPECT_TRUE(saved.plan.as_graph);
  EXPECT_NO_THROW(check_order(mix, find_dependencies(mix), saved.plan));
}

}  // namespace
}  // namespace fatkernel::test
