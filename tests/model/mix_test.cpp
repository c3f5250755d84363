#include <gmock/gmock.h>

#include "bench/mix_builder.hpp"
#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

Task writer(Range range) { return {"writer", LibraryCall(), {{range, Access::write}}}; }

TEST(Mix, RegionsCoverEveryElementAndNameTheLastWriter) {
  const Mix mix{{{"a", 100}, {"empty", 0}, {"b", 10}},
                {writer({0, 10, 50}), writer({0, 20, 10}), writer({0, 50, 50}), writer({2, 3, 0})}};
  EXPECT_THAT(regions(mix),
              ElementsAre(Region{{0, 0, 10}}, Region{{0, 10, 10}, 0}, Region{{0, 20, 10}, 1},
                          Region{{0, 30, 20}, 0}, Region{{0, 50, 50}, 2}, Region{{2, 0, 10}}));
}

TEST(Mix, OnlyBuffersWhoseContentsARunUsesUpAreRestored) {
  bench::MixBuilder builder;
  builder.triad(builder.bias_add(10));  // The link between them is written before it is read.
  const Range y = builder.saxpy(10);
  const Range total = builder.dot(10);
  EXPECT_THAT(consumed_buffers(builder.mix), ElementsAre(y.buffer, total.buffer));
}

TEST(Mix, ValidationNamesTheTaskAndTheFault) {
  bench::MixBuilder builder;
  builder.triad(10);
  EXPECT_NO_THROW(validate(builder.mix));
  const auto spoiled = [&](void (*spoil)(Task&)) {
    Mix mix = builder.mix;
    spoil(mix.tasks[0]);
    return [mix] { validate(mix); };
  };
  EXPECT_THAT(spoiled([](Task& t) { t.operands[0].range.offset = 1; }),
              throws<InputError>("task triad[0]: it uses a range that lies outside"));
  EXPECT_THAT(spoiled([](Task& t) { t.operands[0].range = {0, 2, ~std::size_t{0}}; }),
              throws<InputError>("outside its buffer"));
  EXPECT_THAT(spoiled([](Task& t) { t.operands[0].range.buffer = 3; }),
              throws<InputError>("does not exist"));
  EXPECT_THAT(spoiled([](Task& t) { t.after = {0}; }), throws<InputError>("does not come before"));
  EXPECT_THAT(spoiled([](Task& t) { std::get<KernelLaunch>(t.work).grid.y = 0; }),
              throws<InputError>("is empty"));
  EXPECT_THAT(spoiled([](Task& t) { std::get<KernelLaunch>(t.work).arguments.resize(20); }),
              throws<InputError>("a place for each address"));
}

}  // namespace
}  // namespace fatkernel::test
