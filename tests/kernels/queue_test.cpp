#include <random>
#include <stdexcept>
#include <vector>

#include <fatkernel/detail/queue.hpp>

#include "tests/support/throws.hpp"

namespace fatkernel::detail {
namespace {

using Numbers = std::vector<std::size_t>;

/// Plays the kernel's protocol with a few resident blocks that take steps in a random order.
TEST(WorkQueue, DrainsUnderAnyBlockOrderAndNoTaskStartsBeforeItsDependenciesEnd) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    QueueBuilder builder;
    std::vector<Numbers> after(30);
    std::vector<unsigned> blocks_left;
    for (std::size_t task = 0; task < after.size(); ++task) {
      while (task > 0 && random() % 3 != 0) after[task].push_back(random() % task);
      blocks_left.push_back(1 + (random() % 6));
      builder.add(0, {}, blocks_left.back(), 32, 0, after[task]);
    }
    std::vector<std::byte> image = builder.image(Dispatch::automatic);
    const QueueView queue = builder.view(image.data(), Dispatch::automatic, true);
    std::vector<std::uint32_t> counters(after.size() + 1);
    std::vector<std::uint32_t> held;  // The task of each block that has a ticket.
    for (std::uint32_t ticket = 0, idle_steps = 0; ticket < queue.blocks || !held.empty();) {
      ASSERT_LT(++idle_steps, 1000U) << "deadlock with seed " << seed;
      const std::size_t block = random() % (1 + (seed % 7));
      if (block >= held.size()) {
        if (ticket < queue.blocks) held.push_back(find_assignment(queue.table, ticket++).task());
        continue;
      }
      const TaskLinks links = queue.links[held[block]];
      const auto ended = [&](const Prerequisite& wait) {
        return counters.at(wait.counter) == wait.blocks;
      };
      if (!std::ranges::all_of(std::span(queue.waits + links.first_wait, links.waits), ended))
        continue;
      for (const std::size_t earlier : after[held[block]]) ASSERT_EQ(blocks_left[earlier], 0U);
      --blocks_left[held[block]];
      ++counters.at(links.counter);
      held.erase(held.begin() + static_cast<std::ptrdiff_t>(block));
      idle_steps = 0;
    }
    EXPECT_THAT(blocks_left, testing::Each(0));
  }
}

TEST(WorkQueue, AnEmptyTaskPassesItsWaitsOn) {
  QueueBuilder builder;
  builder.add(0, {}, 5, 32, 0, {});
  EXPECT_EQ(builder.add(0, {}, 0, 32, 0, Numbers{0}), 1U);
  EXPECT_EQ(builder.add(0, {}, 2, 32, 0, Numbers{1, 1}), 2U);
  std::vector<std::byte> image = builder.image(Dispatch::automatic);
  const QueueView queue = builder.view(image.data(), Dispatch::automatic, true);
  ASSERT_EQ(queue.links[1].waits, 1U);
  EXPECT_EQ(queue.waits[0].counter, queue.links[0].counter);
  EXPECT_EQ(queue.waits[0].blocks, 5U);
  EXPECT_EQ(queue.links[1].counter, 0U) << "nothing waits for the last task";
}

TEST(WorkQueue, ATaskMayWaitOnlyForEarlierOnes) {
  QueueBuilder builder;
  builder.add(0, {}, 1, 32, 0, {});
  EXPECT_THAT(([&] { builder.add(0, {}, 1, 32, 0, Numbers{1}); }),
              test::throws<std::invalid_argument>("task 1 waits for task 1, which was not added"));
  EXPECT_EQ(builder.table().blocks(), 1U);
}

}  // namespace
}  // namespace fatkernel::detail
