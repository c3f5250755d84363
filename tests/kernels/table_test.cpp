#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

#include <gtest/gtest.h>

#include <fatkernel/detail/table.hpp>

#include "tests/support/throws.hpp"

namespace fatkernel::detail {
namespace {

using test::throws;

TEST(DispatchTable, EveryFormGivesEachBlockItsTaskBodyAndArguments) {
  std::mt19937 random(1);
  for (const std::uint32_t tasks : {1, 2, 3, 7, 64, 65, 1500}) {
    TableBuilder builder;
    struct Want {
      std::uint32_t id, body, block;
    };
    std::vector<Want> wanted;
    for (std::uint32_t id = 0; id < tasks; ++id) {
      const std::uint32_t body = random() % max_bodies;
      const dim3 grid(id == 0 ? 1 : random() % 4, 1 + (random() % 3), 1 + (random() % 2));
      const std::vector<std::uint32_t> arguments(1 + (random() % 12), id);
      builder.add(body, std::as_bytes(std::span(arguments)), grid, 32, 0);
      for (std::uint32_t block = 0; block < grid.x * grid.y * grid.z; ++block) {
        wanted.push_back({id, body, block});
      }
    }
    ASSERT_EQ(builder.blocks(), wanted.size());
    for (const Dispatch form :
         {Dispatch::ladder, Dispatch::range_search, Dispatch::block_table, Dispatch::automatic}) {
      const std::vector<std::byte> image = builder.image(form);
      const TableView view = builder.view(image.data(), form);
      for (std::uint32_t block = 0; block < wanted.size(); ++block) {
        const Assignment got = find_assignment(view, block);
        std::uint32_t id = 0;
        std::memcpy(&id, view.record(got.task()) + 1, sizeof id);
        ASSERT_EQ(id, wanted[block].id);
        ASSERT_EQ(got.body(), wanted[block].body);
        ASSERT_EQ(got.block, wanted[block].block);
      }
    }
  }
}

TEST(DispatchTable, TheLaunchTakesTheGreatestBlockAndSharedMemory) {
  TableBuilder builder;
  builder.add(0, {}, 2, {7, 5, 3}, 40960);
  builder.add(0, {}, 2, 105, 40960);
  const std::vector<std::byte> image = builder.image(Dispatch::ladder);
  EXPECT_FALSE(builder.view(image.data(), Dispatch::ladder).block_sizes_differ);
  builder.add(1, {}, 3, 33, 102400);
  builder.add(1, {}, 0, 1024, 200000);  // Empty, so it costs nothing.
  EXPECT_EQ(builder.blocks(), 7U);
  EXPECT_EQ(builder.threads(), 105U);
  EXPECT_EQ(builder.shared_bytes(), 102400U);
  EXPECT_TRUE(
      builder.view(builder.image(Dispatch::ladder).data(), Dispatch::ladder).block_sizes_differ);
}

TEST(DispatchTable, AutomaticNeedsNoTableForAFewRunsAndSearchesAHugeGrid) {
  const auto form = [](unsigned runs, unsigned blocks_each) {
    TableBuilder builder;
    for (unsigned i = 0; i < 10 * runs; ++i) builder.add(i / 10, {}, blocks_each, 32, 0);
    return builder.resolve(Dispatch::automatic);
  };
  EXPECT_EQ(form(6, 1000000), Dispatch::automatic);
  EXPECT_EQ(form(7, 258), Dispatch::block_table);
  EXPECT_EQ(form(7, 1000000), Dispatch::range_search);
}

TEST(DispatchTable, RunsDivideExactlyAtEveryTasksEdgeUpToTheLargestGrid) {
  for (const std::uint32_t blocks : {1U, 2U, 3U, 258U, 65537U, 1U << 20, 1000003U, 0x3ffffff0U}) {
    const std::uint32_t tasks = std::min(2000U, 0x7ffffff0U / blocks);
    TableBuilder builder;
    builder.add(0, {}, 5, 32, 0);
    for (std::uint32_t task = 0; task < tasks; ++task) builder.add(3, {}, blocks, 32, 0);
    const std::vector<std::byte> image = builder.image(Dispatch::automatic);
    const TableView view = builder.view(image.data(), Dispatch::automatic);
    for (std::uint32_t task = 0; task < tasks; ++task) {
      for (const std::uint32_t block : {0U, blocks - 1}) {
        const Assignment got = find_assignment(view, 5 + (task * blocks) + block);
        ASSERT_EQ(std::tuple(got.task(), got.body(), got.block), std::tuple(task + 1, 3U, block));
      }
    }
  }
}

TEST(DispatchTable, RefusesWhatCudaCouldNotLaunchAndNamesTheTask) {
  TableBuilder builder;
  builder.add(0, {}, 0, 32, 0);
  builder.add(0, {}, 0x7ffffff0, 32, 0);
  const auto add = [&](dim3 grid, dim3 block) {
    return [&builder, grid, block] { builder.add(0, {}, grid, block, 0); };
  };
  EXPECT_THAT(add(1, {32, 33}),
              throws<std::invalid_argument>("task 2 (grid 1 x 1 x 1, block 32 x 33 x 1): a block"));
  EXPECT_THAT(add(1, 0), throws<std::invalid_argument>("1 to 1,024 threads"));
  EXPECT_THAT(add(1, {1, 1, 65}), throws<std::invalid_argument>("64 in z"));
  EXPECT_THAT(add({1, 65536}, 1), throws<std::invalid_argument>("65,535"));
  EXPECT_THAT(add(16, 1), throws<std::invalid_argument>("2^31 - 1 blocks"));
  EXPECT_THAT(add({0xffffffff, 0xffff, 0xffff}, 1), throws<std::invalid_argument>("2^31 - 1"));
  EXPECT_EQ(builder.blocks(), 0x7ffffff0U);
}

TEST(DispatchTable, UnflattenCountsXFastest) {
  for (const dim3 extent : {dim3(9), dim3(1, 4), dim3(1, 1, 5), dim3(7, 5, 3)}) {
    for (unsigned i = 0; i < extent.x * extent.y * extent.z; ++i) {
      const uint3 index = unflatten(i, extent);
      EXPECT_TRUE(index.x < extent.x && index.y < extent.y && index.z < extent.z);
      EXPECT_EQ((((index.z * extent.y) + index.y) * extent.x) + index.x, i);
    }
  }
}

}  // namespace
}  // namespace fatkernel::detail
