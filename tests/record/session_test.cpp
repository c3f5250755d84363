#include <sys/stat.h>

#include "harness/record/images.hpp"
#include "harness/support/vectors.hpp"
#include "tests/record/fake_program.hpp"

namespace fatkernel::record {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Kind = Request::Kind;

class RecordSession : public FakeProgram {
 protected:
  void expect_refusal(const std::string& cause) {
    const Report report = end();
    EXPECT_EQ(report.state, Report::State::refused);
    EXPECT_THAT(report.message, HasSubstr(cause));
    EXPECT_FALSE(exists(folder()));
    EXPECT_EQ(session().interest(), Session::Interest::none);
  }
};

TEST_F(RecordSession, RecordsOneStepAfterTheWarmUpWithItsMemoryBeforeAndAfter) {
  start({});
  const std::uintptr_t x = allocate(128), unused = allocate(4096);
  launch("count", unused);
  for (int step = 0; step < 10; ++step) {
    for (const char* kernel : {"bump", "up_to", "bump"}) launch(kernel, x);
    synchronize();
  }
  const Recording found = recording();
  EXPECT_EQ(found.stretch, "repeat 5 of a step of 3 calls, after a warm-up of 13 calls");
  ASSERT_THAT(found.memory, SizeIs(1));
  EXPECT_EQ(word_in(found.memory[0].buffer.init), 13);
  EXPECT_EQ(word_in(found.memory[0].buffer.expect.value_or(Init())), 16);
  EXPECT_THAT(to_vector(found.tasks, &RecordedTask::host_wait),
              ElementsAre("", "", "cudaDeviceSynchronize"));
}

TEST_F(RecordSession, RepeatsAShortStepUnlessItIsToldHowOften) {
  for (const auto& [count, tasks] : {std::pair(0, 64), std::pair(3, 6)}) {
    start({.count = static_cast<std::size_t>(count)});
    const std::uintptr_t x = allocate(128);
    for (int i = 0; i < 200; ++i) launch(i % 2 == 0 ? "bump" : "up_to", x);
    EXPECT_THAT(recording().tasks, SizeIs(tasks));
  }
}

TEST_F(RecordSession, TakesAProgramThatRepeatsNothingFromItsFirstLaunchToItsLast) {
  start({});
  const std::uintptr_t x = allocate(128), host = on_host(128);
  copy(host, x, 128);
  launch("bump", x);
  launch("up_to", x);
  copy(x, host, 128);
  session().release_memory({x, x + 1});
  set(x, 99);
  const Recording found = recording();
  EXPECT_THAT(found.stretch, HasSubstr("no step was seen to repeat"));
  EXPECT_THAT(found.tasks, SizeIs(2));
  EXPECT_EQ(word_in(found.memory[0].buffer.expect.value_or(Init())), 2);
}

TEST_F(RecordSession, StopsListeningOnceItHasWatchedEnough) {
  start({});
  const std::uintptr_t x = allocate(128);
  for (std::size_t i = 0; i <= StepFinder::most_calls; ++i) launch("bump", x);
  EXPECT_EQ(session().interest(), Session::Interest::none);
  EXPECT_THAT(recording().tasks, SizeIs(64));
}

TEST_F(RecordSession, PassesOverRangesAndHearsOfNoLaunchOutsideTheOne) {
  start({.kind = Kind::nvtx_range, .range = "step", .skip = 1});
  const std::uintptr_t x = allocate(128);
  for (const int launches : {1, 0, 3, 4}) {
    EXPECT_LT(session().interest(), Session::Interest::work);
    session().open_range();
    for (int i = 0; i < launches; ++i) {
      session().open_range();
      launch("bump", x);
      session().close_range();
    }
    session().close_range();
  }
  const Recording found = recording();
  EXPECT_EQ(found.stretch, "occurrence 3 of the NVTX range \"step\"");
  EXPECT_THAT(found.tasks, SizeIs(3));
}

TEST_F(RecordSession, CountsLaunchesAndLeavesOutACallThatFails) {
  start({.kind = Kind::launches, .skip = 2, .count = 3});
  const std::uintptr_t x = allocate(128), y = allocate(128);
  for (int i = 0; i < 9; ++i) {
    launch("bump", x, default_stream, i);
    queue({{{CopyCall{{x}, {y}, {64}}}}, default_stream}, Call::Kind::transfer, 0, {}, i != 3);
  }
  const Recording found = recording();
  EXPECT_EQ(found.stretch, "launches 3 to 5");
  EXPECT_THAT(to_vector(found.tasks, [](auto& task) { return task.work.index(); }),
              ElementsAre(0, 1, 0, 0));
  EXPECT_EQ(std::get<LaunchTask>(found.tasks[0].work).arguments[8], std::byte{2});
}

TEST_F(RecordSession, FlattensAGraphWhoseNodesAreListedInAnyOrder) {
  start({.kind = Kind::graph_launch});
  const std::uintptr_t x = allocate(128);
  launch("bump", x);
  Work graph{{call_of("up_to", x), {}, call_of("bump", x), call_of("chase", x)}, side};
  graph.is_graph = true;
  graph.operations[0].after = {1};
  graph.operations[1].after = {2};
  graph.operations[3].after = graph.operations[3].programmatic = {2};
  queue(graph, Call::Kind::graph_launch, 0);
  const Recording found = recording();
  EXPECT_TRUE(found.is_graph);
  EXPECT_THAT(to_vector(found.kernels, &Kernel::name), ElementsAre("bump", "up_to", "chase"));
  EXPECT_THAT(to_vector(found.tasks, &RecordedTask::after),
              ElementsAre(IsEmpty(), ElementsAre(0), ElementsAre(0)));
  EXPECT_THAT(found.tasks[2].programmatic, ElementsAre(0));
}

TEST_F(RecordSession, FollowsPointersThroughMemoryAndVariables) {
  start_range();
  const std::uintptr_t table = allocate(16), link = allocate(16), leaf = allocate(128);
  const std::uintptr_t variable = on_host(8), hidden = allocate(64);
  allocate(4096);
  module->variables = {{"_ZN2ns6hiddenE", {variable, variable + 8}, false}};
  set(variable, hidden + 64);
  set(table, link);
  set(link + 8, leaf + 4);
  queue({{call_of("chase", table)}, side}, Call::Kind::launch, 0,
        [&] { set(table + 8, leaf + 8); });
  const Recording found = recording();
  EXPECT_THAT(to_vector(found.memory, [](auto& one) { return one.buffer.size; }),
              ElementsAre(8, 64, 16, 16, 128));
  EXPECT_EQ(found.memory[0].buffer.name, "hidden");
  EXPECT_THAT(found.memory[0].buffer.init.pointers, ElementsAre(FieldsAre(0, FieldsAre(1, 64))));
  EXPECT_THAT(found.memory[3].buffer.init.pointers, ElementsAre(FieldsAre(8, FieldsAre(4, 4))));
  EXPECT_THAT(found.memory[2].buffer.expect.value_or(Init()).pointers,
              ElementsAre(FieldsAre(0, FieldsAre(3, 0)), FieldsAre(8, FieldsAre(4, 8))));
}

TEST_F(RecordSession, GivesEachCopyTheHostsBytesOfItsTimeAndEachUseOfAnAddressItsOwnBuffer) {
  start_range();
  const std::uintptr_t host = allocate(8, Mapping::Kind::pinned), x = allocate(8);
  for (const int value : {70, 80}) {
    session().add_memory({{x, x + 8}});
    set(host, value);
    copy(host, x, 8, false);
    launch("bump", x);
    copy(x, host, 8, false);
    synchronize();
    session().release_memory({x, x + 1});
  }
  session().close_range();
  const Recording found = recording();
  const std::vector words = to_vector(found.memory, [](const Memory& memory) {
    return word_in(memory.buffer.expect.value_or(memory.buffer.init));
  });
  EXPECT_THAT(words, ElementsAre(70, 1, 1, 80, 2, 2));
}

TEST_F(RecordSession, KeepsAnUploadBehindTheDownloadThatItReadsUnlessTheHostWaited) {
  for (const bool waits : {false, true}) {
    start_range();
    const std::uintptr_t host = allocate(64, Mapping::Kind::pinned), x = allocate(128),
                         y = allocate(128);
    launch("bump", x);
    copy(x, host + 8, 8, false);
    if (waits) synchronize();
    copy(host, y, 64, false);
    launch("bump", y);
    EXPECT_EQ(find_dependencies(load().file.mix)[2].size(), waits ? 0 : 1);
  }
}

TEST_F(RecordSession, PutsWorkBehindTheGraphThatRecordsTheEventItWaitsFor) {
  start_range();
  const std::uintptr_t x = allocate(128);
  queue({.operations = {call_of("bump", x)}, .stream = side, .is_graph = true, .events = {this}},
        Call::Kind::graph_launch, 0);
  session().in_stretch([&](Stretch& stretch) { stretch.order().wait_for_event(other, this); });
  launch("bump", x, other);
  EXPECT_THAT(recording().tasks.at(1).after, ElementsAre(0));
}

TEST_F(RecordSession, KeepsAStepWhenALaterLoopCannotBeRecorded) {
  start({});
  const std::uintptr_t x = allocate(128);
  for (int i = 0; i < 100; ++i) launch("bump", x);
  for (int i = 0; i < 400; ++i) queue({.obstacle = "uses a texture"}, Call::Kind::launch, 0);
  EXPECT_THAT(recording().tasks, SizeIs(64));
  EXPECT_THAT(end().message, HasSubstr("is not recorded: the stretch uses a texture"));
}

TEST_F(RecordSession, RefusesToReadManagedMemoryOverAndOver) {
  start_range(4096);
  const std::uintptr_t x = allocate(1024, Mapping::Kind::managed);
  for (int i = 0; i < 1000; ++i) {
    launch("bump", x);
    synchronize();
  }
  EXPECT_LT(gpu.bytes_read, 40'000);
  expect_refusal("would take too long");
}

TEST_F(RecordSession, TurnsWhatTheHostWritesToManagedMemoryIntoACopy) {
  start_range();
  const std::uintptr_t x = allocate(128, Mapping::Kind::managed);
  for (const int value : {7, 8}) {
    launch("bump", x);
    synchronize();
    set(x + 16, value);
  }
  const Recording found = recording();
  ASSERT_THAT(found.tasks, SizeIs(3));
  EXPECT_THAT(std::get<CopyTask>(found.tasks[1].work),
              FieldsAre(FieldsAre(1, 0), FieldsAre(0, 16), 8));
  EXPECT_THAT(found.tasks[2].after, ElementsAre(1));
  EXPECT_EQ(word_in(found.memory[0].buffer.expect.value_or(Init()), 16), 7);
}

TEST_F(RecordSession, MakesATaskOfEachRowOnlyWhereAPitchedCopyHasGaps) {
  start_range();
  const std::uintptr_t x = allocate(1024), y = allocate(1024);
  launch("bump", x);
  for (const std::size_t pitch : {16, 32})
    queue({{{CopyCall{{x, 16, 64}, {y, pitch, 4 * pitch}, {16, 4, 2}}}}, side},
          Call::Kind::transfer, 0);
  const Recording found = recording();
  ASSERT_THAT(found.tasks, SizeIs(10));
  EXPECT_EQ(std::get<CopyTask>(found.tasks[1].work).bytes, 128);
  EXPECT_THAT(std::get<CopyTask>(found.tasks[9].work),
              FieldsAre(FieldsAre(0, 112), FieldsAre(1, 224), 16));
}

TEST_F(RecordSession, RefusesTooMuchMemoryBeforeItReadsAny) {
  start_range(1000);
  launch("bump", allocate(1024));
  EXPECT_EQ(gpu.bytes_read, 0);
  expect_refusal("--max-memory");
}

TEST_F(RecordSession, RefusesSharedMemoryASecondContextAnObstacleAndAStuckGpu) {
  start_range();
  const std::uintptr_t x = allocate(128);
  session().share_memory(x + 8);
  launch("bump", x);
  expect_refusal("IPC");

  start_range();
  launch("bump", allocate(128));
  queue({.operations = {call_of("bump", x)}, .context = this}, Call::Kind::launch, 0);
  expect_refusal("several GPUs");

  start({});
  for (int i = 0; i < 20; ++i) queue({.obstacle = "uses a texture"}, Call::Kind::launch, 0);
  expect_refusal("the stretch uses a texture");

  start({});
  gpu.is_stuck = true;
  launch("bump", allocate(128));
  expect_refusal("did not end");
}

TEST_F(RecordSession, SaysWhyItNeverCameToTheStretch) {
  const auto why = [&](const Request& request) {
    start(request);
    launch("bump", allocate(128));
    const Report report = end();
    EXPECT_EQ(report.state, Report::State::missed);
    return report.message;
  };
  EXPECT_EQ(why({.kind = Kind::nvtx_range, .range = "a b"}),
            "the program had no NVTX ranges named \"a b\"");
  EXPECT_EQ(why({.kind = Kind::graph_launch}), "the program had no graph launches");
  EXPECT_THAT(why({.kind = Kind::launches, .skip = 5, .count = 1}), HasSubstr("--skip is 5"));
}

TEST_F(RecordSession, LeavesFilesThatOnlyTheirOwnerCanReadAndKeepsNamesAsText) {
  const mode_t before = umask(0);
  start_range();
  launch("bump", allocate(128));
  EXPECT_THAT(recording().program, testing::StartsWith("it's \"app\"\n"));
  umask(before);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder().parent_path())) {
    if (entry.path().filename() == "report") continue;
    EXPECT_EQ(static_cast<unsigned>(entry.status().permissions()) & 077U, 0) << entry;
  }
}

TEST(RecordRequest, SurvivesTheEnvironment) {
  const Request request{Kind::nvtx_range, "a \"b\"\n\\", 3, 4, 5, 0.25, "/tmp/x \"y\""};
  EXPECT_THAT(parse_request(format_request(request)),
              FieldsAre(request.kind, request.range, 3, 4, 5, 0.25, request.folder));
}

TEST(RecordedBytes, AreTakenForTheFloatsThatTheyLookLike) {
  const auto guess = [](auto first) {
    std::vector<decltype(first)> values(1000, first);
    for (std::size_t i = 1; i < values.size(); ++i) values[i] = values[i - 1] + (first / 7);
    const std::span bytes = std::as_bytes(std::span(values));
    return guess_float_type({bytes.begin(), bytes.end()});
  };
  EXPECT_EQ(guess(0.3F), ElementType::f32);
  EXPECT_EQ(guess(0.3), ElementType::f64);
  EXPECT_EQ(guess(100), std::nullopt);
}

TEST(RecordedNames, EndInTheirIdentifier) {
  EXPECT_EQ(short_name("_ZN12_GLOBAL__N_15scaleIfEEvPT_"), "scale");
  EXPECT_EQ(short_name("plain_c"), "plain_c");
}

TEST(RecordedImages, KeepOneArchitectureAndNameTheProgramsOwnVariables) {
  const test::ScratchFolder folder;
  write_files({{folder.path() / "k.cu", R"(
__constant__ float weights[4]; static __device__ int counter;
__device__ int one() { return 1; }
__device__ int (*function)() = one;
__global__ void k(float* x) { x[0] = weights[counter++] + function(); printf("text"); })"}});
  ASSERT_EQ(folder
                .run("nvcc -include cstdio -fatbin -gencode arch=compute_80,code=sm_80 -arch=sm_90 "
                     "k.cu && "
                     "nvcc -include cstdio -cubin -rdc=true -arch=sm_90 k.cu")
                .exit_code,
            0);
  const std::string fat = read_file(folder.path() / "k.fatbin"),
                    cubin = read_file(folder.path() / "k.cubin");
  EXPECT_EQ(whole_image(fat.data()), fat);
  EXPECT_EQ(whole_image(cubin.data()), cubin);
  EXPECT_TRUE(has_ptx(without_other_architectures(fat, 90, 90)));
  EXPECT_FALSE(has_ptx(without_other_architectures(fat, 80, 80)));
  EXPECT_TRUE(is_whole(without_other_architectures(fat, 80, 80)));
  for (const std::string& image : {fat, cubin})
    EXPECT_FALSE(is_whole(image.substr(0, image.size() - 8)));
  EXPECT_THAT(variables_in(cubin),
              testing::UnorderedElementsAre("weights", testing::EndsWith("counter")));
}

}  // namespace
}  // namespace fatkernel::record
