// What release 0.2 stored opens whole, and means what it meant.
#include <cstring>

#include "harness/import/recording/recording_file.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/support/vectors.hpp"
#include "tests/formats/samples.hpp"

namespace fatkernel::test {
namespace {

class Version2 : public FormatSamples {
 protected:
  Version2() : FormatSamples("v2") { EXPECT_EQ(run("tar xf recordings.tar.xz").exit_code, 0); }

  [[nodiscard]] record::Recording open(const std::string& name) const {
    return record::read_recording(load::parse_yaml(read_file(at(name) / "mix.yaml")), at(name))
        .recording;
  }

  static const record::LaunchTask& launch_of(const record::Recording& recording, TaskId id) {
    return std::get<record::LaunchTask>(recording.tasks.at(id).work);
  }

  static std::string spell(const record::Recording& recording,
                           const std::vector<StoredPointer>& pointers) {
    std::string text;
    for (const auto& [place, target] : pointers) {
      text += std::to_string(place) + ":" + recording.memory.at(target.buffer).buffer.name + "+" +
              std::to_string(target.offset_bytes) + " ";
    }
    return text;
  }
};

TEST_F(Version2, EveryCommandGivesItsExitCode) { EXPECT_EQ(run_listed_commands(), 14); }

TEST_F(Version2, ARecordingKeepsItsArgumentsPointersAndVariables) {
  const record::Recording recording = open("pointers");
  const record::LaunchTask& by_view = launch_of(recording, 0);
  int first_member = 0;
  std::memcpy(&first_member, by_view.arguments.data(), sizeof first_member);
  EXPECT_EQ(first_member, 7);
  EXPECT_EQ(spell(recording, by_view.pointers), "8:by_view_arg0+12 16:by_view_arg0_2+0 ");

  // Each step swaps the values of a list's two links.
  const Buffer& link = recording.memory.at(8).buffer;
  EXPECT_EQ(spell(recording, link.init.pointers), "0:memory_2+0 8:memory_3+0 ");
  EXPECT_EQ(spell(recording, link.expect.value_or(Init()).pointers), "0:memory_2+0 8:memory_4+0 ");
  EXPECT_EQ(recording.memory.at(7).follows, 6U);
  EXPECT_EQ(recording.memory.at(7).buffer.compared_as, ElementType::f32);
  EXPECT_EQ(recording.memory.at(1).variable, "_ZN6scenes6hiddenE");
  EXPECT_EQ(spell(recording, recording.memory.at(1).buffer.init.pointers), "0:memory+0 ");
}

TEST_F(Version2, ARecordingKeepsItsStreamsAndHostWaits) {
  using testing::ElementsAre;
  const record::Recording recording = open("streams");
  EXPECT_THAT(to_vector(recording.tasks, &record::RecordedTask::stream),
              ElementsAre(0, 1, 0, 0, 0));
  EXPECT_THAT(recording.tasks.at(3).after, ElementsAre(1, 2));
  EXPECT_EQ(launch_of(recording, 1).shape.priority, -1);
  EXPECT_EQ(std::get<record::CopyTask>(recording.tasks.back().work).bytes, 4096U);
  EXPECT_EQ(recording.tasks.back().host_wait, "cudaStreamSynchronize");
  EXPECT_TRUE(recording.tasks.back().blocks);
  EXPECT_EQ(recording.memory.back().buffer.space, Space::pinned);
}

TEST_F(Version2, ARecordingKeepsItsAttributesGraphsAndKindsOfMemory) {
  const record::Recording attributes = open("attributes");
  EXPECT_TRUE(launch_of(attributes, 0).shape.cooperative);
  EXPECT_EQ(launch_of(attributes, 1).shape.cluster.x, 2U);
  EXPECT_EQ(launch_of(attributes, 2).shape.shared_bytes, 61'440U);
  EXPECT_THAT(attributes.tasks.at(3).programmatic, testing::ElementsAre(2));

  const record::Recording graph = open("graph");
  EXPECT_TRUE(graph.is_graph);
  EXPECT_EQ(std::get<record::FillTask>(graph.tasks.at(2).work).bytes, 16U);

  const record::Recording shared = open("shared_with_host");
  EXPECT_EQ(shared.memory.at(5).buffer.space, Space::mapped);
  EXPECT_TRUE(shared.memory.at(6).is_managed);
}

TEST_F(Version2, APlanKeepsItsBlockChains) {
  const Plan plan = read_plan(at("chains.json")).plan;
  ASSERT_EQ(plan.steps.size(), 1U);
  EXPECT_EQ(plan.steps[0].form, Form::chains);
  EXPECT_EQ(plan.steps[0].width, 4);
  EXPECT_EQ(plan.steps[0].piece_threads, 32);
  EXPECT_EQ(plan.steps[0].tasks.size(), 256U);
}

}  // namespace
}  // namespace fatkernel::test
