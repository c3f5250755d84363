// Mix files of version 1 open whole, and mean what they meant.
#include <cmath>
#include <cstdint>
#include <cstring>

#include <fmt/format.h>

#include "harness/report/plan_json.hpp"
#include "tests/formats/samples.hpp"
#include "tests/support/corpus.hpp"

namespace fatkernel::test {
namespace {

using testing::ElementsAre;

MixFile load_sample(const std::filesystem::path& path) {
  return load_mix_file(path, {.device = nominal_h100(), .cache = test_cache()});
}

template <class Number>
std::vector<Number> values_in(const Buffer& buffer, const Init& init) {
  std::vector<Number> values(buffer.size);
  std::memcpy(values.data(), contents_of(buffer, init).data(), buffer.bytes());
  return values;
}

/// A line for each: its name, shape, bytes of arguments, ranges and stated edges.
std::vector<std::string> outline_tasks(const Mix& mix) {
  std::vector<std::string> lines;
  for (const Task& task : mix.tasks) {
    std::string& line = lines.emplace_back(task.name);
    if (const KernelLaunch* launch = task.launch()) {
      const auto [grid, block] = std::pair(launch->grid, launch->block);
      line += fmt::format(" <<<{}x{}x{}, {}x{}x{}, {}>>> ", grid.x, grid.y, grid.z, block.x,
                          block.y, block.z, launch->dynamic_shared_bytes);
      for (const std::byte byte : launch->arguments)
        line += fmt::format("{:02x}", static_cast<int>(byte));
    }
    if (const auto* fill = std::get_if<Fill>(&task.work)) line += fmt::format(" {:x}", fill->bits);
    for (const Operand& operand : task.operands) {
      line += fmt::format(" {} {}[{}:{}]", operand.writes() ? "writes" : "reads",
                          mix.buffers[operand.range.buffer].name, operand.range.offset,
                          operand.range.end());
    }
    if (!task.after.empty()) line += fmt::format(" after {}", fmt::join(task.after, ","));
  }
  return lines;
}

TEST_F(Version1, EveryKeyOfABufferOrSymbolKeepsItsMeaning) {
  const MixFile file = load_sample(at("mixes/every_key.yaml"));
  const std::vector<Buffer>& buffers = file.mix.buffers;
  ASSERT_GE(buffers.size(), 16U);
  std::vector<ElementType> types;
  std::vector<Space> spaces;
  for (const Buffer& buffer : std::span(buffers).subspan(4, 12)) types.push_back(buffer.type);
  for (const Buffer& buffer : std::span(buffers).subspan(2, 5)) spaces.push_back(buffer.space);
  using enum ElementType;
  EXPECT_THAT(types, ElementsAre(f32, u16, i8, i16, i32, i64, u8, u32, u64, f16, bf16, f64));
  EXPECT_THAT(spaces, ElementsAre(Space::device, Space::pinned, Space::mapped, Space::pageable,
                                  Space::device));
  EXPECT_NEAR(values_in<float>(buffers[0], buffers[0].init).at(127), 0.223951, 1e-6);
  EXPECT_TRUE(std::isnan(values_in<float>(buffers[1], buffers[1].init).at(127)));
  EXPECT_THAT(values_in<float>(buffers[2], buffers[2].init), ElementsAre(0));
  EXPECT_THAT(values_in<float>(buffers[2], buffers[2].expect.value()), ElementsAre(2.5));
  EXPECT_EQ(buffers[2].tolerance.rtol, 1e-5);
  EXPECT_EQ(buffers[2].tolerance.atol, 1e-3);
  EXPECT_EQ(values_in<float>(buffers[3], buffers[3].init).at(63), 63);
  for (const Init& init : {buffers[4].init, buffers[4].expect.value()}) {
    EXPECT_THAT(values_in<float>(buffers[4], init), ElementsAre(1, 2, 3, 4.5));
  }
  EXPECT_THAT(values_in<std::uint16_t>(buffers[5], buffers[5].init), ElementsAre(1, 2, 513));
  for (const Init& init : {buffers[6].init, buffers[6].expect.value()}) {
    EXPECT_THAT(values_in<std::int8_t>(buffers[6], init), ElementsAre(1, -2, 3, 4));
  }
  const Buffer& weights = file.symbols.at(0).contents;
  EXPECT_THAT(values_in<float>(weights, weights.init), ElementsAre(0.25, 0.5, 0.25, 0));
  const Buffer& counter = buffers.at(file.symbols.at(1).buffer.value());
  EXPECT_THAT(values_in<std::uint32_t>(counter, counter.expect.value()), ElementsAre(1));
}

TEST_F(Version1, EveryKeyOfATaskKeepsItsMeaning) {
  const Mix mix = load_sample(at("mixes/every_key.yaml")).mix;
  EXPECT_EQ(fmt::format("{}\n", fmt::join(outline_tasks(mix), "\n")),
            read_file(at("mixes/every_key.txt")));
  EXPECT_EQ(describe_plan("", mix, {}).fingerprint,
            read_plan(at("plans/every_key.fat.json")).fingerprint);
}

TEST_F(Version1, AMixFileMayBeJsonOrHaveCudaSources) {
  for (const char* name : {"pair.json", "tutorial.yaml"}) {
    const std::filesystem::path path =
        std::filesystem::path(SOURCE_DIR "/tests/formats/v1/mixes") / name;
    EXPECT_EQ(fmt::format("{}\n", fmt::join(outline_tasks(load_sample(path).mix), "\n")),
              read_file(std::filesystem::path(path).replace_extension(".txt")));
  }
}

TEST_F(Version1, ANewerMixFileIsRefusedBeforeItsKeysAre) {
  const Outcome outcome =
      run("sed -i 's/^version: 1/version: 2\\nnovelty: 1/' mixes/every_key.yaml; fatkernel check "
          "mixes/every_key.yaml");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, testing::HasSubstr("every_key.yaml:2: this program reads version 1 of "
                                              "the format, but the file is version \"2\""));
}

}  // namespace
}  // namespace fatkernel::test
