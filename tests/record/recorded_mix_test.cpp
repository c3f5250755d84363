#include <fmt/core.h>

#include "harness/plan/lower.hpp"
#include "harness/support/vectors.hpp"
#include "tests/record/fake_program.hpp"
#include "tests/support/replaced.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::record {
namespace {

class RecordingAsMix : public FakeProgram {
 protected:
  using Edges = std::vector<std::vector<TaskId>>;

  static Plan plan_of(const RecordedMix& loaded, std::size_t strategy) {
    const Mix& mix = loaded.file.mix;
    const Original original = loaded.original.value_or(Original());
    return original.strategies.at(strategy).plan(
        {mix, find_dependencies(mix), loaded.device, *loaded.program})[0];
  }

  [[nodiscard]] test::Outcome fatkernel(const std::string& verb,
                                        const std::string& flags = {}) const {
    return scratch.run(
        fmt::format("CUDA_VISIBLE_DEVICES=-1 FATKERNEL_CACHE_DIR=cache fatkernel {} '{}' {}", verb,
                    (folder() / "mix.yaml").string(), flags));
  }
};

TEST_F(RecordingAsMix, TellsTheSlicesOfAPoolApartAndKeepsOnlyOrderThatTheProgramHad) {
  start_range();
  const std::uintptr_t pool = allocate(1024);
  for (const int offset : {0, 128, 256, 64}) launch("bump", pool + offset);
  launch("bump", pool + 256, side);
  const RecordedMix loaded = load();
  EXPECT_EQ(find_dependencies(loaded.file.mix), (Edges{{}, {}, {}, {0, 1}, {}}));
  const Task& second = loaded.file.mix.tasks[1];
  EXPECT_THAT(second.launch()->pointer_offsets, testing::ElementsAre(0));
  EXPECT_EQ(second.operands[0].range.offset, 128);
}

TEST_F(RecordingAsMix, MovesPointersInMemoryOnlyIfAKernelMayFollowThem) {
  for (const std::string kernel : {"bump", "chase"}) {
    start_range();
    const std::uintptr_t table = allocate(128), target = allocate(128);
    set(table + 8, target + 4);
    launch(kernel, table);
    launch("bump", target);
    const RecordedMix loaded = load();
    EXPECT_EQ(loaded.file.mix.buffers[0].init.pointers.size(), kernel == "chase" ? 1 : 0);
    EXPECT_EQ(find_dependencies(loaded.file.mix)[1].size(), kernel == "chase" ? 1 : 0);
  }
}

TEST_F(RecordingAsMix, JoinsNeighboursOnlyWhereAPointerMayBeAnEndOrTheyAreChunks) {
  const auto sizes = [&](const char* kernel, Mapping::Kind kind, bool as_argument) {
    start_range();
    const std::uintptr_t first = allocate(128, kind), second = allocate(256, kind, true);
    launch(kernel, first, side, as_argument ? second : 1);
    if (kind == Mapping::Kind::device) launch("bump", second);
    return to_vector(load().file.mix.buffers, &Buffer::size);
  };
  EXPECT_THAT(sizes("bump", Mapping::Kind::device, false), testing::ElementsAre(128, 256));
  EXPECT_THAT(sizes("up_to", Mapping::Kind::device, true), testing::ElementsAre(384));
  EXPECT_THAT(sizes("bump", Mapping::Kind::chunk, false), testing::ElementsAre(384));
}

TEST_F(RecordingAsMix, RunsTheOriginalWithItsOwnCodeStreamsAttributesAndWaits) {
  start_range();
  const std::uintptr_t x = allocate(128), y = allocate(128), host = on_host(8);
  launch("bump", x);
  Work overlapping{
      .operations = {call_of("bump", x)}, .stream = default_stream, .is_programmatic = true};
  std::get<LaunchCall>(overlapping.operations[0].call).shape = {{4},   {32}, 16, {2, 1, 1},
                                                                false, -1,   50};
  queue(overlapping, Call::Kind::launch, 0);
  copy(x, host, 8);
  launch("bump", y, side);
  synchronize();
  session().close_range();
  const RecordedMix loaded = load();
  const Executable lowered = lower(loaded.file.mix, plan_of(loaded, 0), *loaded.program);
  EXPECT_THAT(to_vector(lowered.nodes, &Executable::Node::stream),
              testing::ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(to_vector(lowered.nodes, &Executable::Node::blocking),
              testing::ElementsAre(false, false, true, false));
  EXPECT_THAT(to_vector(lowered.edges, &Executable::Edge::kind),
              testing::ElementsAre(EdgeKind::programmatic, EdgeKind::full, EdgeKind::full));
  ASSERT_EQ(lowered.modules.size(), 1);
  EXPECT_EQ(lowered.modules[0].cubin, paper_ptx);
  const Executable::Launch& second = lowered.launches[1];
  EXPECT_EQ(std::tuple(second.cluster.x, second.priority, second.carve_out_pct),
            std::tuple(2, -1, 50));
  EXPECT_TRUE(plan_of(loaded, 1).as_graph);
  EXPECT_THAT(describe_waits(loaded.original.value_or(Original())),
              testing::ElementsAre(testing::HasSubstr("once between launches"),
                                   testing::EndsWith("in cudaMemcpy, and reads 8 bytes of results"),
                                   testing::HasSubstr("after bump[3]")));
}

TEST_F(RecordingAsMix, WarnsIfOnlyADownloadChanges) {
  start_range();
  const std::uintptr_t x = allocate(128);
  queue({{call_of("bump", x, 0)}, default_stream}, Call::Kind::launch, 0);
  copy(x, on_host(8), 8);
  EXPECT_THAT(load().file.warnings, testing::ElementsAre(testing::HasSubstr("as it found it")));
}

TEST_F(RecordingAsMix, IsCheckedAndExportedAsCodeThatCompiles) {
  start_range();
  const std::uintptr_t table = allocate(16), x = allocate(256), counter = on_host(8);
  module->variables = {{"counter", {counter, counter + 4}, false}};
  set(table, x + 4);
  for (const int offset : {0, 128}) launch("bump", x + offset);
  launch("count", x);
  launch("chase", table);
  queue({{{FillCall{{x}, {64}, 4, 0x01020304}}}, default_stream}, Call::Kind::transfer, 0);
  Work cooperative{{call_of("up_to", x)}, default_stream};
  std::get<LaunchCall>(cooperative.operations[0].call).shape.cooperative = true;
  queue(cooperative, Call::Kind::launch, 0);
  end();
  EXPECT_THAT(fatkernel("check").out,
              testing::HasSubstr("fat makes 2 kernel launches in place of 4"));
  EXPECT_THAT(fatkernel("check", "--json").out,
              testing::HasSubstr(R"("reason":"it is a cooperative launch")"));
  EXPECT_THAT(fatkernel("check", "--set n=1").err, testing::HasSubstr("a recording has no params"));
  ASSERT_EQ(fatkernel("export", "--name step -o code").exit_code, 0);
  EXPECT_THAT(read_file(scratch.path() / "code/step.hpp"),
              testing::HasSubstr("your own pointers into bump_arg0"));
  EXPECT_EQ(scratch.run("find code cache -perm /077").out, "");
  const test::Outcome built = scratch.run("cd code && nvcc step.cu step_test.cu -o test");
  EXPECT_EQ(built.exit_code, 0) << built.err;
}

TEST_F(RecordingAsMix, NamesTheLineAndTheCauseOfAnyDamage) {
  start_range();
  const std::uintptr_t x = allocate(128), host = on_host(8);
  launch("bump", x);
  copy(x, host, 8);
  launch("bump", x);
  end();
  const std::string whole = read_file(folder() / "mix.yaml");
  for (const auto& [from, to, cause] : std::vector<std::array<std::string, 3>>{
           {"{size: 128", "{size: 120", "has 128 bytes, and should have 120"},
           {"{size: 128", "{size: -1", "is not a number"},
           {"{size: 128", "{rtol: 0.1, size: 128", "rtol needs \"compare_as\""},
           {"{size: 128", "{follows: bump_arg0, size: 128", "in a circle"},
           {"0.init.bin", "gone.bin", "cannot read"},
           {"code/0.ptx", "arguments.bin", "damaged or cut short"},
           {"{module: 0", "{module: 1", "from 0 to 0"},
           {"kernel: \"bump\"", "kernel: other", "there is no kernel \"other\""},
           {"args_at: 16", "args_at: 17", "arguments.bin ends"},
           {"[[0, \"bump_arg0\", 0]]", "[[16, \"bump_arg0\", 0]]", "no pointer can stand"},
           {"[[0, \"bump_arg0\", 0]]", "[[0, \"bump_arg0\", 129]]", "outside the buffers"},
           {"copy: 8", "copy: 9", "do not fit in buffer"},
           {"after: [1]", "after: [2]", "from 0 to 1"},
           {"block: 32", "blok: 32", "blok"}}) {
    ASSERT_THAT(whole, testing::HasSubstr(from));
    write_files({{folder() / "mix.yaml", test::replaced(whole, from, to)}});
    EXPECT_THAT([&] { load(); }, testing::AllOf(test::throws<InputError>(cause),
                                                test::throws<InputError>("mix.yaml:")))
        << to;
  }
}

TEST_F(RecordingAsMix, IsRefusedByAGpuThatCannotRunItsCode) {
  start_range();
  launch("bump", allocate(128));
  end();
  const std::filesystem::path path = folder() / "mix.yaml";
  const LoadOptions older{{.name = "An older GPU", .compute_capability = 80}};
  EXPECT_THAT([&] { load_recorded_mix(load::parse_yaml(read_file(path)), path, older); },
              test::throws<InputError>("An older GPU is sm_80"));
}

TEST(RecordAdvice, OffersEachWayOnlyIfItGainsOnTheEasierOne) {
  const Original original{.strategies = std::vector<Strategy>(2)};
  const auto advice = [&](double captured_us, double auto_us, Form form) {
    const std::vector rows = {test::timed_row("m", "original", 93),
                              test::timed_row("m", "captured", captured_us),
                              test::timed_row("m", "auto", auto_us)};
    return advise(original, rows, Plan{"", {{.tasks = {0}, .form = form}}, true});
  };
  using testing::HasSubstr;
  EXPECT_THAT(advice(92, 91, Form::grid),
              testing::ElementsAre(HasSubstr("No way that was timed gains")));
  EXPECT_THAT(
      advice(43, 42, Form::grid),
      testing::ElementsAre(HasSubstr("100 us"), HasSubstr("2.00x (50.0 us, as `captured`)")));
  EXPECT_THAT(advice(43, 18, Form::grid),
              testing::ElementsAre(testing::_, testing::_, HasSubstr("fatkernel::optimize")));
  EXPECT_THAT(advice(93, 18, Form::resident),
              testing::ElementsAre(testing::_, HasSubstr("fatkernel export")));
  EXPECT_THAT(
      advise(original, std::vector{test::untimed_row("m", "original", Status::wrong, "")}, {}),
      testing::ElementsAre(HasSubstr("does not give what the program computed")));
}

}  // namespace
}  // namespace fatkernel::record
