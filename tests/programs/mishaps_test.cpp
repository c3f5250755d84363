// The programs on a full disk, and when they are interrupted or killed. Any GPU is hidden.
#include "tests/store/mishaps.hpp"

#include <cstdlib>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/store/process.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tools/common/console.hpp"
#include "tools/common/results.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

class MishapDeathTest : public testing::Test {
 protected:
  MishapDeathTest() {
    copy(SOURCE_DIR "/tests/formats/v1", scratch.path(), std::filesystem::copy_options::recursive);
    for (const char* name : {"out", "cache"}) create_directory(scratch.path() / name);
  }

  /// The scratch folder's name has a space, so it would not be taken as TMPDIR.
  [[nodiscard]] std::string prepared(const std::string& command) const {
    return fmt::format(
        "export CUDA_VISIBLE_DEVICES=-1 FATKERNEL_CACHE_DIR=cache TMPDIR={} "
        "PATH=\"$PWD/bin:$PATH\"; {}",
        temporary.string(), command);
  }
  [[nodiscard]] Outcome run(const std::string& command) const {
    return scratch.run(prepared(command));
  }

  /// Becomes `fatkernel`, so that the signal is the program's own.
  void become(const std::string& arguments) const {
    std::signal(SIGINT, SIG_DFL);
    current_path(scratch.path());
    const std::string line = prepared("exec '" BUILD_DIR "/fatkernel' " + arguments);
    execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
  }

  /// It runs the real one, and then `script` unless there is a file `mended`. It stays the same
  /// program, so the cache takes it for the same.
  void spoil_ptxas(const std::string& script) const {
    const std::filesystem::path ptxas = scratch.path() / "bin/ptxas";
    write_files(
        {{ptxas, fmt::format("#!/bin/sh\n'{}' \"$@\" || exit\n[ -e '{}/mended' ] || {{ {}; }}\n",
                             find_in_toolkit("ptxas").string(), scratch.path().string(), script)}});
    permissions(ptxas, std::filesystem::perms::owner_all);
  }

  void expect_check_recovers() const {
    EXPECT_THAT(names_in(scratch.path() / "cache"), testing::IsEmpty());
    const Outcome outcome = run("touch mended; fatkernel check mixes/pair.json");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    EXPECT_THAT(names_in(temporary), testing::IsEmpty());
  }

  ScratchFolder scratch;
  TemporaryFolder own_temporary;
  const std::filesystem::path temporary = own_temporary.path();
};

constexpr const char* writing_verbs[] = {"report results -o out/kept", "trace results -o out/kept",
                                         "init mixes/kernels.ptx --force -o out/kept",
                                         "export mixes/pair.json -o out"};

TEST_F(MishapDeathTest, LostOutputExitsWithTwo) {
  for (const char* command :
       {"fatkernel --version", "fatkernel run --help", "fatkernel show results",
        "fatkernel compare results results", "fatkernel check mixes/pair.json --json",
        "fatkernel report results", "fatkernel-bench --benchmark_list_tests"}) {
    const Outcome outcome = run(fmt::format("{} >/dev/full", command));
    EXPECT_EQ(outcome.exit_code, 2) << command;
    EXPECT_THAT(outcome.err,
                testing::EndsWith(": cannot write standard output: No space left on device\n"))
        << command;
  }
}

TEST_F(MishapDeathTest, ARunWhoseTablesCannotBePrintedStillWritesItsResults) {
  const auto end_run = [&](int output, std::size_t bytes) {
    dup2(output, STDOUT_FILENO);
    std::_Exit(frontend::run_program([&] {
      return frontend::conclude({{"mixes", {timed_row("a", "fat", 1)}}}, stdout,
                                std::string(bytes, 'x'),
                                [] { frontend::print_message("written"); });
    }));
  };
  const auto broken_pipe = [] {
    int ends[2] = {};
    return pipe(ends) == 0 && close(ends[0]) == 0 ? ends[1] : -1;
  };
  for (const std::size_t bytes : {10, 100'000}) {  // Less and more than a buffer holds.
    EXPECT_EXIT(end_run(open("/dev/full", O_WRONLY), bytes), testing::ExitedWithCode(2),
                "written.*standard output: No space");
    EXPECT_EXIT(end_run(broken_pipe(), bytes), testing::ExitedWithCode(2),
                "written.*standard output: Broken pipe");
  }
}

TEST_F(MishapDeathTest, AFullDiskIsNamedAndKeepsTheEarlierFile) {
  for (const char* verb : writing_verbs) {
    ASSERT_EQ(run(fmt::format("rm -f out/*; fatkernel {}", verb)).exit_code,
              0);  // Fills the cache.
    const Outcome outcome =
        run(fmt::format("rm out/*; echo old >out/kept; ulimit -f 1; fatkernel {}", verb));
    EXPECT_EQ(outcome.exit_code, 2) << verb;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("cannot write out/.*: File too large"));
    EXPECT_THAT(names_in(scratch.path() / "out"), testing::ElementsAre("kept"));
    EXPECT_EQ(read_file(scratch.path() / "out/kept"), "old\n");
  }
}

TEST_F(MishapDeathTest, CtrlCIsNamedAndKeepsTheEarlierFile) {
  if (!can_signal_at_events()) GTEST_SKIP() << "this kernel has no dnotify";
  write_files({{scratch.path() / "out/kept", "old"}});
  for (const char* verb : writing_verbs) {
    EXPECT_EXIT((signal_at(DN_MODIFY, scratch.path() / "out", SIGINT), become(verb)),
                testing::KilledBySignal(SIGINT), "fatkernel: interrupted");
    EXPECT_THAT(names_in(scratch.path() / "out"), testing::ElementsAre("kept"));
    EXPECT_EQ(read_file(scratch.path() / "out/kept"), "old");
  }
}

TEST_F(MishapDeathTest, CtrlCEndsTheAssemblerAndRemovesItsFiles) {
  spoil_ptxas(signal_to_caller("INT") + "; sleep 60");
  EXPECT_EXIT(become("check mixes/pair.json"), testing::KilledBySignal(SIGINT),
              "fatkernel: interrupted");
  EXPECT_THAT(names_in(temporary), testing::IsEmpty());
  expect_check_recovers();
}

TEST_F(MishapDeathTest, TheNextRunRemovesWhatAKillLeft) {
  spoil_ptxas(signal_to_caller("KILL"));
  EXPECT_EXIT(become("check mixes/pair.json"), testing::KilledBySignal(SIGKILL), "");
  EXPECT_THAT(names_in(temporary), testing::Contains(testing::EndsWith("code.cubin")));
  expect_check_recovers();
}

// This is what ptxas does when the disk fills up.
TEST_F(MishapDeathTest, MachineCodeThatIsCutShortIsNotCached) {
  spoil_ptxas("truncate -s -1 code.cubin");
  const Outcome outcome = run("fatkernel check mixes/pair.json");
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err,
              HasSubstr("ptxas wrote only part of its code; make room in " + temporary.string()));
  expect_check_recovers();
}

TEST_F(MishapDeathTest, ADamagedCacheChangesNoOutput) {
  const std::string command = "fatkernel check mixes/every_key.yaml --json";
  const Outcome first = run(command);
  ASSERT_EQ(first.exit_code, 0) << first.err;
  ASSERT_EQ(run("truncate -s -9 $(find cache -type f)").exit_code, 0);
  EXPECT_EQ(run(command).out, first.out);
}

}  // namespace
}  // namespace fatkernel::test
