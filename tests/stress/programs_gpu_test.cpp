// A run that comes to a bad end leaves the results of an earlier one as they were.
#include <chrono>
#include <csignal>
#include <cstdio>
#include <map>
#include <thread>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include "harness/store/files.hpp"
#include "tests/stress/stress.hpp"
#include "tests/support/gpu_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

constexpr const char* run_ring =
    "env FATKERNEL_CACHE_DIR=cache fatkernel run '" SOURCE_DIR "/tests/stress/ring.yaml' --out out";

class BadEndGpu : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) return;
    const Outcome outcome = folder.run(run_ring);
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    earlier_ = results();
    ASSERT_TRUE(earlier_.contains("mixes.csv"));
  }

  void expect_intact_and_usable() const {
    EXPECT_TRUE(results() == earlier_) << "the earlier results have changed";
    const Outcome outcome = folder.run(run_ring);
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  }

  /// Signals the program a second after it starts to measure, and expects that to end it.
  void interrupt(const std::string& command, int signal) const {
    const Watched watched(command);
    const std::string script = fmt::format(
        "cd '{}' && PATH='{}':$PATH && echo $$ && exec env --default-signal=INT "
        "stdbuf -oL {}",
        folder.path().string(), BUILD_DIR, command);
    std::FILE* const output = popen(script.c_str(), "r");  // NOLINT(bugprone-command-processor)
    ASSERT_NE(output, nullptr);
    const auto next_line = [&] {
      char line[4096] = {};
      return std::string(std::fgets(line, sizeof line, output) == nullptr ? "" : line);
    };
    const pid_t program = std::stoi(next_line());
    EXPECT_THAT(next_line(), testing::StartsWith("Measuring on"));
    std::this_thread::sleep_for(std::chrono::seconds(1));
    kill(program, signal);
    const int status = pclose(output);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == signal) << "wait status " << status;
  }

  ScratchFolder folder;

 private:
  /// Each file's contents, by its path. Hidden ones count too.
  [[nodiscard]] std::map<std::string, std::string> results() const {
    const std::filesystem::path out = folder.path() / "out";
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(out)) {
      if (entry.is_regular_file()) files[entry.path().lexically_relative(out)] = read_file(entry);
    }
    return files;
  }

  std::map<std::string, std::string> earlier_;
};

TEST_F(BadEndGpu, TheBenchmarksAreInterruptedOrKilled) {
  for (const int signal : {SIGINT, SIGKILL}) {
    interrupt("fatkernel-bench --benchmark_filter='-^(sweep|study)/' --out out", signal);
  }
  expect_intact_and_usable();
}

TEST_F(BadEndGpu, ASweepOfAMixFileIsInterruptedOrKilled) {
  for (const int signal : {SIGINT, SIGKILL}) {
    interrupt(fmt::format("{} --sweep n=$(seq -s, 256 256 51200)", run_ring), signal);
  }
  expect_intact_and_usable();
}

TEST_F(BadEndGpu, AMixDoesNotFitInWhatIsFree) {
  {
    const auto held = fill_gpu(std::size_t{2} << 30);  // Enough to open the GPU.
    const Outcome outcome = folder.run(fmt::format("{} --set n={}", run_ring, 1 << 28));
    EXPECT_EQ(outcome.exit_code, 2) << outcome.err;
    EXPECT_THAT(outcome.out, testing::HasSubstr("GiB of GPU memory"));
  }
  expect_intact_and_usable();
}

TEST_F(BadEndGpu, TheGpuIsTooFullToOpen) {
  {
    const auto held = fill_gpu(0);
    const Outcome outcome = folder.run(run_ring);
    EXPECT_EQ(outcome.exit_code, 3) << outcome.err;
    EXPECT_THAT(outcome.err, testing::HasSubstr("out of memory"));
  }
  expect_intact_and_usable();
}

}  // namespace
}  // namespace fatkernel::test
