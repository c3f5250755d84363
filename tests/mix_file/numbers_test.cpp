// What a mix file's numbers mean in each of their places.
#include <cstdint>

#include <fmt/core.h>

#include "tests/mix_file/mix_file_fixture.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class MixNumbers : public MixFileTest {
 protected:
  /// Whether each scalar is fixed, in a launch of `scale` that has these further keys.
  [[nodiscard]] std::vector<bool> fixed_in(const std::string& keys) const {
    const MixFile file = load(fmt::format(R"(sources: [k.ptx]
params: {{n: 1000, rows: 4, area: n * rows, zoom: 1.5, dt: 1 / n, seed: 7, turns: 3, level: 2}}
buffers: {{x: {{type: f32, size: 4096, init: 0}}, y: {{type: f32, size: rows}}}}
tasks:
- {{kernel: scale<float>, block: 256, {}}}
- {{fill: {{buffer: y, value: level}}, repeat: {{t: turns}}}})",
                                          keys));
    return {file.entries[0].scalars[0].is_fixed, file.entries[0].scalars[1].is_fixed};
  }
};

TEST_F(MixNumbers, AQuotientKeepsItsFractionWhereverARealIsWanted) {
  const std::string text = R"(sources: [k.ptx]
params: {n: 8, dt: 1/n, half: dt / 2}
buffers:
  x: {type: f32, size: n, init: dt, expect: 3 / n, rtol: half, atol: 1e-3 * 2}
  y: {type: f64, init: [1/n, half * 3]}
symbols: {gain: {type: f32, init: n / 16}}
tasks:
- {kernel: scale<float>, grid: 1, block: 1, args: [x, x, dt, n / 3]}
- {kernel: structs, grid: 1, block: 1,
   args: [{struct: []}, {zeros: 32}, {struct: [{f64: -half}, {f32: 1/n}, {i32: 9/n}]}]}
- {fill: {buffer: x, value: i / n}, repeat: {i: 2}})";
  const MixFile file = load(text);
  const Buffer& x = file.mix.buffers[0];
  EXPECT_EQ(value_of(x.type, x.init.bits), 0.125);
  EXPECT_EQ(value_of(x.type, x.expect->bits), 0.375);
  EXPECT_THAT(x.tolerance, testing::FieldsAre(0.0625, 2e-3));
  EXPECT_EQ(*file.mix.buffers[1].init.data, packed(0.125, 0.1875));
  EXPECT_EQ(value_of(ElementType::f32, file.symbols[0].contents.init.bits), 0.5);
  EXPECT_EQ(file.mix.tasks[0].launch()->arguments, packed(0L, 0L, 0.125F, 2));
  const std::vector<std::byte>& members = file.mix.tasks[1].launch()->arguments;
  EXPECT_EQ(std::vector(members.end() - 16, members.end()), packed(-0.0625, 0.125F, 1));
  EXPECT_EQ(value_of(x.type, std::get<Fill>(file.mix.tasks[3].work).bits), 0.125);
  EXPECT_THAT(file.warnings, IsEmpty());
  EXPECT_EQ(load(text, {{"dt", "3 / (2 * n)"}}).mix.buffers[0].tolerance.rtol, 0.09375);
}

TEST_F(MixNumbers, AQuotientIsTruncatedWhereverAnIntegerIsWantedAlsoThroughParams) {
  const MixFile file = load(R"(sources: [k.ptx]
params: {n: 1000, blocks: (n + 255) / 256, padded: blocks * 256}
buffers: {x: {type: f32, size: padded, init: 0}, ids: {type: i32, init: [blocks, -n / 3]}}
tasks:
- {kernel: scale<float>, repeat: {i: n / 400}, grid: [blocks, n / 300], block: n / 7,
   shared: n / 9, args: [{buffer: x, offset: n / 3, size: n / 6}, x, 1, padded]})");
  EXPECT_EQ(file.mix.buffers[0].size, 1024);
  EXPECT_EQ(*file.mix.buffers[1].init.data, packed(4, -333));
  ASSERT_EQ(file.mix.tasks.size(), 2);
  const KernelLaunch& launch = *file.mix.tasks[0].launch();
  EXPECT_THAT(launch.grid, testing::FieldsAre(4, 3, 1));
  EXPECT_EQ(launch.block.x, 142);
  EXPECT_EQ(launch.dynamic_shared_bytes, 111);
  EXPECT_EQ(launch.arguments, packed(0L, 0L, 1.F, 1024));
  EXPECT_EQ(file.mix.tasks[0].operands[0].range, (Range{0, 333, 166}));
  EXPECT_THAT(file.warnings, IsEmpty());
}

TEST_F(MixNumbers, AParamThatIsUsedWithTwoValuesGetsAWarning) {
  const std::string text = with_tasks(
      "- {kernel: scale<float>, grid: rate, block: 1, args: [x, y, 1 / rate, round(rate)]}");
  EXPECT_THAT(load(text, {{"rate", "n / 5"}}).warnings,
              ElementsAre(at(2, "rate is 3 where an integer is wanted, and 3.2 where a real is")));
  EXPECT_THAT(load(text, {{"rate", "n // 5"}}).warnings, IsEmpty());
}

TEST_F(MixNumbers, SizesMayBeTypedInAnyUsualWay) {
  const std::string text = with_call("unmangled", "n, n");
  for (const auto& [typed, size] :
       {std::pair("1e6", 1'000'000), {"1_000", 1000}, {"1 << 20", 1 << 20}}) {
    const MixFile file = load(text, {{"n", typed}});
    EXPECT_EQ(file.mix.buffers[0].size, size);
    EXPECT_EQ(file.mix.tasks[0].launch()->arguments, packed(std::int64_t{size}, size));
  }
}

TEST_F(MixNumbers, WhatLooksRealNeedsATypeIfThePtxShowsOnlyBits) {
  for (const char* real : {"2.0", "1e6", "rate * 2"}) {
    EXPECT_THAT(error_of(with_call("untyped", real)), at(5, "state its type"));
  }
  EXPECT_EQ(load(with_call("untyped", "n / 3")).mix.tasks[0].launch()->arguments, packed(5));
}

TEST_F(MixNumbers, AFileOfAnyNameMayFillASymbolExactly) {
  write("weights.dat", "abcdefghijklmnop");
  const MixFile file =
      load(with_call("idle", "") + "\nsymbols: {weights: {type: f32, init: weights.dat}}");
  EXPECT_EQ(file.symbols[0].contents.init.data->size(), 16);
}

TEST_F(MixNumbers, AScalarIsFixedIfItGoesWithAGridOrASize) {
  const auto expect = [&](const std::string& keys, bool real, bool integer) {
    EXPECT_THAT(fixed_in(keys), ElementsAre(real, integer)) << keys;
  };
  expect("grid: (n + 255) / 256, args: [x, x, dt, n]", false, true);
  expect("grid: area / 256, args: [x, x, n, n - 1]", true, true);
  expect("grid: 1, args: [x, x, n, area]", false, true);
  expect("grid: ceil(zoom * 3), args: [x, x, zoom, seed]", true, false);
  expect("grid: 1, shared: n, args: [x, x, 2.5, 2 * n]", false, true);
  expect("grid: 1, args: [{buffer: x, size: n}, x, zoom, n]", false, true);
  expect("grid: i + 1, repeat: {i: 2}, args: [x, x, i + 0.5, 256 * (i + 1)]", false, true);
  expect("grid: 1, args: [x, x, level, turns]", true, true);
  expect("grid: 1, repeat: {i: 2}, args: [{buffer: x, offset: i}, x, 1, seed + i * turns]", false,
         false);
  expect("grid: 1, args: [x, x, 4096, 4096]", false, true);
  expect("grid: 4, args: [x, x, 1, 1000]", false, true);
  expect("grid: (999 + 1023) / 1024, args: [x, x, 1, 999]", false, true);
  expect("grid: 4, args: [x, x, 1, 4]", false, false);
}

}  // namespace
}  // namespace fatkernel::test
