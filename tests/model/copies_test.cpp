#include "harness/model/copies.hpp"

#include <gmock/gmock.h>

#include "bench/mix_builder.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/trace.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

class Copies : public testing::Test {
 protected:
  /// The mix is then that one copy.
  const Mix& copy_between(Space from, Space to, std::size_t size = 8) {
    builder = {};
    const Range source = builder.input("from", size, from);
    builder.copy(source, builder.output("to", size, to));
    return builder.mix;
  }

  bench::MixBuilder builder;
};

TEST_F(Copies, ValidationRefusesWhatCudaWouldGetWrongOrFaultOn) {
  const auto validating = [](Task task) {
    return [mix = Mix{{{"a", 10}, {.name = "p", .size = 10, .space = Space::pageable}},
                      {std::move(task)}}] { validate(mix); };
  };
  EXPECT_NO_THROW(validating(copy_task("c", {0, 0, 5}, {0, 5, 5}))());
  EXPECT_NO_THROW(validating(copy_task("c", {1, 0, 10}, {0, 0, 10}))());
  EXPECT_THAT(validating(copy_task("c", {0, 0, 5}, {0, 4, 5})),
              throws<InputError>("task c: its source and destination overlap"));
  EXPECT_THAT(validating(copy_task("c", {0, 0, 5}, {1, 0, 4})),
              throws<InputError>("differ in size"));
  EXPECT_THAT(validating({"c", Copy()}), throws<InputError>("must read its first operand"));
  EXPECT_THAT(validating(bench::saxpy_task("k", {1, 0, 10}, {0, 0, 10})),
              throws<InputError>("task k: a kernel cannot use pageable memory"));
}

TEST_F(Copies, OnlyThoseThatContinueBothRangesAreJoined) {
  const Mix mix{{{"a", 100}, {"b", 100}, {"c", 100}},
                {copy_task("", {0, 0, 10}, {1, 5, 10}), copy_task("", {0, 10, 1}, {1, 15, 1}),
                 copy_task("", {0, 11, 4}, {1, 17, 4}), copy_task("", {0, 15, 4}, {2, 21, 4}),
                 copy_task("", {2, 0, 4}, {2, 4, 4}), copy_task("", {2, 4, 4}, {2, 8, 4})}};
  EXPECT_THAT(join_copies(mix, std::vector<TaskId>{0, 1, 2, 3}),
              ElementsAre(Transfer{{0, 0, 11}, {1, 5, 11}}, Transfer{{0, 11, 4}, {1, 17, 4}},
                          Transfer{{0, 15, 4}, {2, 21, 4}}));
  EXPECT_EQ(join_copies(mix, std::vector<TaskId>{1, 0}).size(), 2U);
  EXPECT_EQ(join_copies(mix, std::vector<TaskId>{4, 5}).size(), 2U);
}

TEST_F(Copies, PageableMemoryBlocksTheHostExceptInASmallUpload) {
  const Plan plan{"", {{.tasks = {0}}}};
  EXPECT_FALSE(blocks_host(copy_between(Space::pinned, Space::device, 1 << 20), plan));
  EXPECT_TRUE(blocks_host(builder.mix, {"", {{.tasks = {0}, .blocking = true}}}));
  EXPECT_FALSE(blocks_host(copy_between(Space::pageable, Space::device, 16384), plan));
  EXPECT_TRUE(blocks_host(copy_between(Space::pageable, Space::device, 16385), plan));
  EXPECT_TRUE(blocks_host(copy_between(Space::device, Space::pageable, 1), plan));
}

TEST_F(Copies, AreNamedForTheirDirection) {
  const auto name = [&](Space from, Space to) {
    const Mix& mix = copy_between(from, to);
    return std::string(name_of(activity_of(mix, mix.tasks[0])));
  };
  EXPECT_EQ(name(Space::pageable, Space::device), "upload");
  EXPECT_EQ(name(Space::device, Space::mapped), "download");
  EXPECT_EQ(name(Space::device, Space::device), "local_copy");
}

TEST(Timeline, ACopyStartsWhenItIsReadyAndItsDirectionIsFree) {
  const auto span = [](Activity activity, std::uint64_t ready_ns, std::uint64_t end_ns) {
    return StepSpan{"", 1, activity, 0, ready_ns, ready_ns, end_ns};
  };
  // The second upload overtakes the first.
  Timeline timeline = {span(Activity::upload, 1, 40), span(Activity::upload, 2, 20),
                       span(Activity::download, 5, 30), span(Activity::kernel, 3, 50),
                       span(Activity::upload, 45, 60)};
  infer_copy_starts(timeline);
  std::vector<std::uint64_t> starts_ns;
  for (const StepSpan& step : timeline) starts_ns.push_back(step.start_ns);
  EXPECT_THAT(starts_ns, ElementsAre(20, 2, 5, 3, 45));
}

}  // namespace
}  // namespace fatkernel::test
