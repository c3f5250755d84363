#include <array>
#include <cstdint>
#include <limits>

#include <fmt/core.h>

#include "harness/model/dependencies.hpp"
#include "tests/mix_file/mix_file_fixture.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Key;

constexpr std::uint64_t address = 0;  // An address's place is left blank.

template <std::size_t count>
constexpr std::array<char, count> padding{};

std::vector<std::string> names(const MixFile& file) {
  std::vector<std::string> result;
  result.reserve(file.mix.tasks.size());
  for (const Task& task : file.mix.tasks) result.push_back(task.name);
  return result;
}

std::vector<std::byte> first_arguments(const MixFile& file) {
  return file.mix.tasks.at(0).launch()->arguments;
}

constexpr const char* example = R"(version: 1
sources: [k.ptx]
nvcc_flags: [-DTILE=16]
params: {n: 16384, views: 3}
buffers:
  x:   {type: f32, size: n * views, init: random}
  y:   {type: f32, size: n * views}
  sum: {type: f32, size: 1, init: 0, rtol: 1.0e-5}
symbols:
  weights: {type: f32, init: [0.25, 0.5, 0.25]}
tasks:
  - name: scale
    kernel: scale<float>
    repeat: {v: views}
    grid: ceil_div(n, 256)
    block: 256
    args:
      - {buffer: x, offset: v * n, size: n}
      - {buffer: y, offset: v * n, size: n}
      - 2.5
      - n
  - name: total
    kernel: total
    grid: [8, 2]
    block: [32, 4]
    shared: 512
    args: [y, sum, n * views]
    reads: [y]
)";

TEST_F(MixFileTest, TheExampleMeansWhatItSays) {
  const MixFile file = load(example);
  EXPECT_EQ(file.name, "mix");
  EXPECT_THAT(names(file), ElementsAre("scale[0]", "scale[1]", "scale[2]", "total"));
  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {}, {}, {0}}))
      << "the stub of total reads one element";
  EXPECT_THAT(file.warnings, ElementsAre(at(28, "\"y\", but total has code that writes it")));
  EXPECT_THAT(file.kernels.places, ElementsAre(Key("scale<float>"), Key("total")));

  const Task& scale = file.mix.tasks[2];
  EXPECT_THAT(*scale.launch(),
              FieldsAre("scale<float>", FieldsAre(64, 1, 1), FieldsAre(256, 1, 1), 0,
                        packed(address, address, 2.5F, 16384), ElementsAre(0, 8), "", 0, nullptr));
  EXPECT_EQ(scale.operands[1].range, (Range{1, 32768, 16384}));
  EXPECT_FALSE(scale.operands[0].writes());
  const Task& total = file.mix.tasks[3];
  EXPECT_THAT(*total.launch(),
              FieldsAre("total", FieldsAre(8, 2, 1), FieldsAre(32, 4, 1), 512,
                        packed(address, address, 49152), ElementsAre(0, 8), "", 0, nullptr));
  EXPECT_FALSE(total.operands[0].writes());

  EXPECT_THAT(file.entries[0], FieldsAre("scale", 12, ElementsAre(0, 1, 2),
                                         ElementsAre(FieldsAre("2", ElementType::f32, 16, false),
                                                     FieldsAre("3", ElementType::i32, 20, true))));
  EXPECT_EQ(file.mix.buffers[0].init.kind, Init::Kind::random);
  EXPECT_EQ(file.mix.buffers[1].init.kind, Init::Kind::poison);
  EXPECT_EQ(file.mix.buffers[2].tolerance.rtol, 1e-5);
  EXPECT_EQ(*file.symbols.at(0).contents.init.data, packed(0.25F, 0.5F, 0.25F, 0.F));
}

TEST_F(MixFileTest, SettingsReplaceParamsAndMayUseEarlierOnes) {
  EXPECT_EQ(load(example, {{"n", "4"}, {"views", "n + 1"}}).mix.buffers[0].size, 20);
}

TEST_F(MixFileTest, FilesLoadHoweverTheyWereSaved) {
  std::string windows = "\xEF\xBB\xBF# caf\xE9\r\n";
  for (const char c : std::string(example)) windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(load(windows).entries[1].line, 23);
  const MixFile json = load(
      "{\n\t\"params\":{\"größe\":2},\n\t\"buffers\":{\"图 "
      "1\":{\"type\":\"u8\",\"size\":\"größe\"}},"
      "\n\t\"tasks\":[{\"name\":\"\\u00e9\\ud83d\\ude00\\\\ud83d\",\"fill\":{\"buffer\":\"图 "
      "1\",\"value\":7}}]\n}");
  EXPECT_THAT(names(json), ElementsAre("é😀\\ud83d"));
  EXPECT_EQ(error_of(fmt::format("{}---\n\n# The end.\n", example)), "");
  EXPECT_EQ(json.mix.buffers[0].size, 2);
}

TEST_F(MixFileTest, AliasesAndMergeKeysWork) {
  const MixFile file =
      load(with_tasks("- &a {kernel: idle, grid: &g [2, 3], block: 1}\n"
                      "- *a\n"
                      "- {block: *g, <<: *a}"));
  EXPECT_THAT(names(file), ElementsAre("idle", "idle", "idle"));
  EXPECT_EQ(file.mix.tasks[2].launch()->block.volume(), 6);
}

TEST_F(MixFileTest, GroupsNestAndEmptyTasksAreSkipped) {
  const MixFile file = load(with_tasks(R"(
- name: steps
  repeat: {t: 3}
  tasks:
  - {name: a, kernel: idle, repeat: {i: t}, grid: 1, block: 1}
  - {name: b, kernel: idle, grid: [1, t % 2], block: 1, after: a}
- {name: none, kernel: bounded, grid: 0, block: 1}
- {copy: {from: {buffer: x, size: 0}, to: {buffer: y, offset: n}}}
- after: [steps, b]
  tasks: [{kernel: idle, repeat: {i: 1, j: 1}, grid: 1, block: 1}])"));
  EXPECT_THAT(names(file), ElementsAre("a[1][0]", "b[1]", "a[2][0]", "a[2][1]", "idle[0][0]"));
  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {0}, {}, {}, {0, 1, 2, 3}}));
  EXPECT_EQ(file.entries.size(), 5);
  EXPECT_THAT(file.kernels.places, ElementsAre(Key("idle")));
}

TEST_F(MixFileTest, ConstProvesNothingAndReadsMayListARange) {
  const std::string call =
      "- {kernel: total, grid: 1, block: 1, "
      "args: [{buffer: x, size: 8}, {buffer: x, offset: 8}, n]";
  EXPECT_TRUE(load(with_tasks(call + "}")).mix.tasks[0].operands[0].writes());
  const Task task = load(with_tasks(call + ", reads: [{buffer: x, size: 8}]}")).mix.tasks[0];
  EXPECT_FALSE(task.operands[0].writes());
  EXPECT_TRUE(task.operands[1].writes());
}

TEST_F(MixFileTest, ScalarsTakeTheirParametersTypes) {
  EXPECT_EQ(first_arguments(load(with_call(
                "scalars", "-n, true, 0xffff, rate, 4294967295u, n, 18446744073709551615, 0.1"))),
            packed(std::int8_t{-16}, true, std::uint16_t{0xffff}, std::uint16_t{0x3800}, padding<2>,
                   ~0U, 16.F, ~std::uint64_t{0}, 0.1));
  // Rounded by way of a double, the float would be 1.
  EXPECT_EQ(first_arguments(load(with_call(
                "scalars", "{i8: -128}, 0, 0, -.inf, 0, 1.0000000596046447753906251, 0, 0.1f"))),
            packed(std::int8_t{-128}, padding<3>, std::uint16_t{0xfc00}, padding<6>, 1.0000001F,
                   padding<8>, double{0.1F}));
}

TEST_F(MixFileTest, AParameterOfWhichOnlyTheSizeIsKnownTakesAnythingThatFits) {
  EXPECT_EQ(first_arguments(load(with_call("unmangled", "-1, 4294967295"))), packed(-1L, ~0U));
  const MixFile file = load(with_call("unmangled", "x, {f32: 2}"));
  EXPECT_EQ(first_arguments(file), packed(address, 2.F));
  EXPECT_THAT(file.mix.tasks[0].launch()->pointer_offsets, ElementsAre(0));
}

TEST_F(MixFileTest, StructsHaveCLayout) {
  const MixFile file =
      load(with_call("structs",
                     "{struct: []}, {struct: [true, {struct: [{i16: n}, {f64: 0.5}]}, x]}, "
                     "{struct: [{zeros: 3}, {f32: 1}]}"));
  EXPECT_EQ(first_arguments(file),
            packed(padding<8>, true, padding<7>, std::int16_t{16}, padding<6>, 0.5, address,
                   padding<8>, padding<4>, 1.F, padding<8>));
  EXPECT_THAT(file.mix.tasks[0].launch()->pointer_offsets, ElementsAre(32));
  EXPECT_THAT(file.entries[0].scalars[2], FieldsAre("1_1_1", ElementType::f64, 24, false));
  EXPECT_EQ(first_arguments(load(with_call("structs", "{zeros: 1}, {zeros: 32}, {zeros: n}"))),
            packed(padding<64>));
}

TEST_F(MixFileTest, SignsAndBytePointersAreNoMismatchAndNullIsNoOperand) {
  const MixFile file = load(with_call("pointers", "{buffer: x, offset: 4}, ids, x, null"));
  EXPECT_THAT(file.mix.tasks[0].launch()->pointer_offsets, ElementsAre(0, 8, 16));
}

TEST_F(MixFileTest, CopiesAndFillsTakeRanges) {
  const MixFile file =
      load(with_tasks("- fill: {buffer: ids, offset: 2, size: 3, value: -1}\n"
                      "- fill: {buffer: {buffer: y, offset: 1}, value: rate}\n"
                      "- copy: {from: y, to: host}"));
  EXPECT_THAT(names(file), ElementsAre("fill", "fill", "copy"));
  EXPECT_EQ(std::get<Fill>(file.mix.tasks[0].work).bits, 0xffffffff);
  EXPECT_EQ(file.mix.tasks[0].operands[0].range, (Range{2, 2, 3}));
  EXPECT_EQ(file.mix.tasks[1].operands[0].range, (Range{1, 1, 15}));
  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {}, {1}}));
}

TEST_F(MixFileTest, ContentsComeFromNumbersListsAndFiles) {
  write("my data/a.bin", "\x01\x02\x03\x04");
  const MixFile file = load(R"(
params: {seed: 0xffffffffffffffff, half: 0.5, minus: -half, same: -minus}
buffers:
  a: {type: u16, init: my data/a.bin, expect: [[1], [2 * 3]], memory: pinned}
  b: {type: f64, init: [same, -.inf], expect: 1e-3, atol: 2}
  c: {type: u64, size: 1, init: seed}
tasks: [fill: {buffer: a, value: 0}])");
  const std::vector<Buffer>& buffers = file.mix.buffers;
  EXPECT_EQ(buffers[0].size, 2);
  EXPECT_EQ(buffers[0].space, Space::pinned);
  EXPECT_EQ(*buffers[0].init.data, packed(0x04030201));
  EXPECT_EQ(*buffers[0].expect->data, packed(0x00060001));
  EXPECT_EQ(*buffers[1].init.data, packed(0.5, -std::numeric_limits<double>::infinity()));
  EXPECT_EQ(contents_of(buffers[1], *buffers[1].expect), packed(1e-3, 1e-3));
  EXPECT_EQ(buffers[2].init.bits, ~std::uint64_t{0});
}

TEST_F(MixFileTest, DeviceVariablesOrderTheirUsers) {
  const MixFile file = load(with_tasks("- {kernel: tally, repeat: {i: 2}, grid: 1, block: 1}"));
  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {0}}));
  EXPECT_THAT(file.warnings, ElementsAre(at(5, "__constant__ variable \"weights\"")));
  std::map<std::string, Symbol> symbols;
  for (const Symbol& symbol : file.symbols) symbols[symbol.variable] = symbol;
  ASSERT_THAT(symbols, ElementsAre(Key("counter"), Key("gain"), Key("history"), Key("weights")));
  EXPECT_FALSE(symbols["gain"].buffer);
  EXPECT_FALSE(symbols["counter"].is_set);
  EXPECT_EQ(file.mix.buffers.at(*symbols["counter"].buffer).type, ElementType::u32);
  EXPECT_EQ(symbols["history"].contents.size, 32);
}

TEST_F(MixFileTest, AKernelThatFollowsALoadedPointerKeepsItsPlaceAmongAllTasks) {
  write("view.ptx", R"(.version 8.0
.target sm_90
.address_size 64
.visible .entry through(.param .u64 view) {
  .reg .b64 %rd<3>;
  ld.param.u64 %rd1, [view];
  ld.global.u64 %rd2, [%rd1];
  st.u32 [%rd2], 1;
  ret;
})");
  const MixFile file = load(R"(
sources: [k.ptx, view.ptx]
buffers: {view: {type: u8, size: 8, init: 0}}
tasks:
- {kernel: idle, repeat: {i: 2}, grid: 1, block: 1}
- {kernel: through, grid: 1, block: 1, args: [view]}
- {name: later, kernel: idle, repeat: {i: 2}, grid: 1, block: 1})");
  EXPECT_EQ(find_dependencies(file.mix), (Dependencies{{}, {}, {0, 1}, {2}, {2}}));
}

TEST_F(MixFileTest, ASymbolMayBeSetInPartOrOnlyDescribed) {
  const MixFile file =
      load(with_tasks("- {kernel: tally, grid: 1, block: 1}\n"
                      "symbols:\n"
                      "  weights: {type: f32, size: 2, init: 3}\n"
                      "  history: {type: f64, rtol: 0.5}"));
  EXPECT_THAT(file.warnings, IsEmpty());
  EXPECT_TRUE(file.symbols[0].is_set);
  EXPECT_EQ(*file.symbols[0].contents.init.data, packed(3.F, 3.F, 0.F, 0.F));
  EXPECT_FALSE(file.symbols[1].is_set);
  const Buffer& history = file.mix.buffers.at(*file.symbols[1].buffer);
  EXPECT_EQ(history.size, 4);
  EXPECT_EQ(history.tolerance.rtol, 0.5);
}

TEST_F(MixFileTest, EachKernelHasOneNameOfItsOwn) {
  write("b/k.ptx", read_file(folder.path() / "k.ptx"));
  const MixFile file = load(R"(
sources: [k.ptx, b/k.ptx]
symbols: {counter: {type: i32, init: 5}}
tasks:
- {kernel: idle, source: k.ptx, grid: 1, block: 1}
- {kernel: idle, source: ./b/k.ptx, grid: 1, block: 1}
- {kernel: _Z4idlev, source: k.ptx, grid: 1, block: 1})");
  EXPECT_EQ(file.kernels.places,
            (std::map<std::string, KernelPlace>{{"k.ptx:idle", {0, "_Z4idlev"}},
                                                {"b/k.ptx:idle", {1, "_Z4idlev"}}}));
  EXPECT_EQ(file.mix.tasks[2].launch()->kernel, "k.ptx:idle");
  EXPECT_EQ(file.symbols.size(), 2);
}

TEST_F(MixFileTest, ASymbolMayDifferFromSourceToSource) {
  write("j.ptx", read_file(folder.path() / "k.ptx"));
  const MixFile file = load(R"(
sources: [k.ptx, j.ptx]
symbols: {counter: [{source: j.ptx, type: i32, init: 5}, {source: k.ptx, type: i32, init: 6}]}
tasks: [{kernel: idle, source: k.ptx, grid: 1, block: 1}])");
  ASSERT_EQ(file.symbols.size(), 2);
  EXPECT_EQ(file.symbols[0].module, 1);
  EXPECT_EQ(file.symbols[1].contents.init.bits, 6);
}

TEST_F(MixFileTest, WarnsOfArgumentsThatFitButLookWrong) {
  const auto warnings = [&](const std::string& kernel, const std::string& arguments) {
    return load(with_call(kernel, arguments)).warnings;
  };
  EXPECT_THAT(warnings("structs", "{zeros: 1}, {zeros: 32}, {struct: [{f32: 1}]}"),
              ElementsAre(at(5, "needs {zeros: N} before it")));
  EXPECT_THAT(warnings("structs", "{zeros: 1}, {zeros: 32}, {struct: [{f32: 1}, {zeros: 12}]}"),
              IsEmpty());
  EXPECT_THAT(warnings("table", "x"), ElementsAre(at(5, "points to pointers")));
  EXPECT_THAT(warnings("total", "x, {buffer: y, offset: n}, n"),
              ElementsAre(at(5, "empty range"), at(5, "outside its range")));
}

TEST_F(MixFileTest, WarnsOfPoisonedInputs) {
  EXPECT_THAT(load(with_call("scale<float>", "y, x, 1 / n, n / 2")).warnings,
              ElementsAre(at(5, "reads buffer \"y\"")));
}

}  // namespace
}  // namespace fatkernel::test
