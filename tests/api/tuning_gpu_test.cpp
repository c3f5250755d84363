// The calls that run the user's graph, and the files that are written on request.
#include <cstdlib>
#include <filesystem>

#include "harness/store/files.hpp"
#include "tests/api/graph_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class WorkingFolder {
 public:
  explicit WorkingFolder(const fs::path& folder) { fs::current_path(folder); }
  ~WorkingFolder() {
    std::error_code ignored;
    fs::current_path(previous_, ignored);
  }
  WorkingFolder(const WorkingFolder&) = delete;
  WorkingFolder& operator=(const WorkingFolder&) = delete;

 private:
  fs::path previous_ = fs::current_path();
};

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!fs::exists(folder)) return files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

class TuningGpu : public GraphTest {
 protected:
  /// Pairs of kernels, of which the second needs the first.
  Graph pairs_of_kernels(std::size_t lanes) {
    Capture capture(lanes);
    for (unsigned i = 0; i < 16; ++i) {
      Word* data = memory.device();
      stir({capture.stream(i % lanes)}, data, i);
      blend({capture.stream(i % lanes)}, data, memory.device());
    }
    return capture.end();
  }

  static void expect_changed_only_if_faster(const Account& account) {
    SCOPED_TRACE(account.text);
    ASSERT_TRUE(account.original_us.has_value());
    EXPECT_GT(*account.original_us, 0);
    EXPECT_EQ(account.reason.empty(), account.changed);
    if (!account.changed) return;
    ASSERT_TRUE(account.optimized_us.has_value());
    EXPECT_LT(*account.optimized_us, *account.original_us);
  }

  ScratchFolder folder;
};

TEST_F(TuningGpu, DevicePinnedAndPlainBuffersAreRestored) {
  Word* data = memory.device();
  Word* pinned = memory.pinned();
  Word* plain = memory.plain();
  HostWork to_plain{pinned, plain};
  HostWork to_pinned{plain, pinned};
  Capture capture;
  stir({capture.stream()}, data, 1);
  add_independent(capture.stream(), 48);
  add_copy(capture.stream(), data, pinned);
  add_host_function(capture.stream(), to_plain);
  add_host_function(capture.stream(), to_pinned);
  add_copy(capture.stream(), pinned, data);
  const Graph graph = capture.end();
  // The driver may set a flag by itself for the first graph that runs, whoever launches it.
  const Snapshot want = run(graph.get());
  to_plain.calls = 0;
  memory.reset();
  unsigned flags_before = 0;
  check(cudaGetDeviceFlags(&flags_before), "reading the flags");

  const OptimizedGraph result = optimize(graph.get(), tuning_options());
  EXPECT_GT(to_plain.calls.load(), 0);
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "") << result.account().text;
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  unsigned flags_after = 0;
  check(cudaGetDeviceFlags(&flags_after), "reading the flags");
  EXPECT_EQ(flags_after, flags_before);
  expect_changed_only_if_faster(result.account());
  EXPECT_TRUE(gives(want, result));
}

TEST_F(TuningGpu, AGraphWithNothingToGainIsStillTimed) {
  const Graph graph = independent_kernels(1);
  expect_changed_only_if_faster(optimize_and_check(graph, tuning_options()).account());
}

TEST_F(TuningGpu, ASavedPlanCanBeFollowedButNotByAnotherGraph) {
  const Graph graph = pairs_of_kernels(1);
  const Graph other = independent_kernels(32);
  GraphOptions saving = options_for(Knowledge::named);
  saving.save_plan = folder.path() / "plan.json";
  const OptimizedGraph saved = optimize_and_check(graph, saving);
  EXPECT_TRUE(is_changed(saved));
  ASSERT_THAT(files_under(folder.path()), testing::ElementsAre(fs::path(saving.save_plan)));

  GraphOptions loading = options_for(Knowledge::named);
  loading.load_plan = saving.save_plan;
  const OptimizedGraph loaded = optimize_and_check(graph, loading);
  EXPECT_TRUE(is_changed(loaded));
  EXPECT_EQ(loaded.account().nodes_after, saved.account().nodes_after) << loaded.account().text;
  EXPECT_THROW((void)optimize(other.get(), loading), InputError);
}

TEST_F(TuningGpu, OnlyTheCacheIsWrittenUnasked) {
  const WorkingFolder working_folder(folder.path());
  const ScratchFolder cache;
  const Graph graph = independent_kernels(32);
  GraphOptions options = options_for(Knowledge::named);
  for (const std::string& cache_folder : {cache.path().string(), std::string()}) {
    options.cache_folder = cache_folder;
    EXPECT_TRUE(is_changed(optimize_and_check(graph, options)));
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
  for (const fs::path& file : files_under(cache.path())) {
    EXPECT_EQ(read_file(file).find("\"steps\""), std::string::npos) << file << " is a plan";
  }
}

using TuningGpuDeathTest = TuningGpu;

TEST_F(TuningGpuDeathTest, TheProgramCanResetItsDeviceAfterAComparison) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A reset would spoil the other tests.
  const auto compare_and_reset = [&] {
    const Graph graph = pairs_of_kernels(2);
    GraphOptions options = options_for(Knowledge::named);
    options.tune_seconds = 0.1;
    (void)compare(graph.get(), options);
    std::_Exit(cudaDeviceReset() == cudaSuccess ? 0 : 1);
  };
  EXPECT_EXIT(compare_and_reset(), testing::ExitedWithCode(0), "");
}

TEST_F(TuningGpu, MemsetsOfEveryShapeRunInAPrivateContextButDownloadsDoNot) {
  const Graph graph = pairs_of_kernels(2);
  Word* const data = memory.device();
  for (const unsigned bytes : {1, 2, 4}) {
    for (const std::size_t rows : {1, 3}) {
      const cudaMemsetParams fill{memory.device(), 512, 0x7a + bytes, bytes, 24, rows};
      cudaGraphNode_t node = nullptr;
      check(cudaGraphAddMemsetNode(&node, graph.get(), nullptr, 0, &fill), "adding a memset");
    }
  }
  const auto serial_status = [&] {
    optimize_and_check(graph, options_for(Knowledge::named));
    GraphOptions options = options_for(Knowledge::named);
    options.tune_seconds = 0.05;
    const Result result = compare(graph.get(), options);
    EXPECT_THAT(result.rows,
                testing::Each(testing::Field(&Result::Row::status, testing::Ne("wrong"))));
    return std::ranges::find(result.rows, "serial", &Result::Row::strategy)->status;
  };
  EXPECT_EQ(serial_status(), "ok");
  cudaGraphNode_t copy = nullptr;
  check(cudaGraphAddMemcpyNode1D(&copy, graph.get(), nullptr, 0, memory.pinned(), data, array_bytes,
                                 cudaMemcpyDefault),
        "adding a copy");
  EXPECT_EQ(serial_status(), "skipped");
}

TEST_F(TuningGpu, CompareGivesARowForEveryStrategyAndWritesItsFiles) {
  const Graph graph = pairs_of_kernels(4);
  memory.reset();
  GraphOptions options = options_for(Knowledge::named);
  options.tune_seconds = 0.3;
  options.name = "pairs";
  options.results_folder = folder.path() / "results";

  const Result result = compare(graph.get(), options);
  SCOPED_TRACE(result.text);
  EXPECT_EQ(differences(memory.snapshot(), memory.first_contents()), "");
  EXPECT_THAT(result.text, testing::EndsWith("\n"));
  std::vector<std::string> strategies;
  for (const Result::Row& row : result.rows) {
    SCOPED_TRACE(row.strategy + ": " + row.note);
    strategies.push_back(row.strategy);
    EXPECT_THAT(result.text, HasSubstr(row.strategy));
    if (row.strategy == "partitioned" && row.status == "skipped") {
      EXPECT_FALSE(row.gpu_us.has_value());
      continue;
    }
    EXPECT_EQ(row.status, "ok");
    EXPECT_GT(row.gpu_us.value_or(0), 0);
    EXPECT_GT(row.wall_us.value_or(0), 0);
    EXPECT_GT(row.speedup.value_or(0), 0);
  }
  EXPECT_THAT(strategies,
              testing::UnorderedElementsAre("original", "serial", "streams", "fat", "graph",
                                            "persistent", "partitioned", "auto"));

  const fs::path results = options.results_folder;
  EXPECT_THAT(read_file(results / "mixes.csv"),
              testing::AllOf(HasSubstr("pairs"), HasSubstr("original")));
  EXPECT_THAT(read_file(results / "context.json"), HasSubstr("format_version"));
  EXPECT_FALSE(files_under(results / "traces").empty());
  EXPECT_FALSE(files_under(results / "plans").empty());
}

}  // namespace
}  // namespace fatkernel::test
