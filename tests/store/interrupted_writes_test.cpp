// A results folder is replaced while the disk fills up or a signal arrives.
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <gmock/gmock.h>

#include "harness/model/errors.hpp"
#include "harness/report/result_folder.hpp"
#include "harness/store/signals.hpp"
#include "tests/store/mishaps.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

using testing::ExitedWithCode;
using testing::KilledBySignal;

class InterruptedWriteDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_signal_at_events()) GTEST_SKIP() << "this kernel has no dnotify";
    record("old");
    whole = names_in(folder);
  }

  void record(const std::string& run, std::size_t note_bytes = 0) const {
    Row row = timed_row(run, "fat", 10);
    row.note.assign(note_bytes, 'x');
    write_results(folder, {{{}, "", "", run, "", {}}, {{"mixes", {row}}}},
                  {{"traces/a.json", run}, {"traces/b.json", run}});
  }

  /// A second thread, like one of the CUDA driver, must not take the signal and end the program.
  void record_until(int event, int signal) const {
    std::thread(pause).detach();
    signal_at(event, folder / "traces", signal);
    handle_requests_to_end("");
    record("new");
  }

  void expect_whole(const std::string& run) const {
    const Results results = read_results(folder);
    EXPECT_EQ(results.context.commit, run);
    EXPECT_EQ(results.tables.at("mixes").at(0).mix, run);
    EXPECT_EQ(read_file(folder / "traces/a.json"), run);
    EXPECT_EQ(read_file(folder / "traces/b.json"), run);
  }

  void expect_next_run_tidies_up() const {
    EXPECT_NE(names_in(folder), whole);
    EXPECT_EXIT((record("next"), std::_Exit(0)), ExitedWithCode(0), "");
    expect_whole("next");
    EXPECT_EQ(names_in(folder), whole);
  }

  ScratchFolder scratch;
  const std::filesystem::path folder = scratch.path();
  std::set<std::string> whole;
};

TEST_F(InterruptedWriteDeathTest, AFullDiskChangesNothing) {
  const auto fill_up = [&] {
    limit_files_to(4096);
    try {
      record("new", 5000);
    } catch (const InputError& error) {
      std::fputs(error.what(), stderr);
      std::_Exit(2);
    }
  };
  EXPECT_EXIT(fill_up(), ExitedWithCode(2), "cannot write .*mixes.csv: File too large");
  expect_whole("old");
  EXPECT_EQ(names_in(folder), whole);
}

TEST_F(InterruptedWriteDeathTest, ARequestToEndWhileFilesAreWrittenChangesNothing) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    EXPECT_EXIT(record_until(DN_MODIFY, signal), KilledBySignal(signal), "");
    expect_whole("old");
    EXPECT_EQ(names_in(folder), whole);
  }
}

TEST_F(InterruptedWriteDeathTest, ARequestToEndWhileFilesAreRenamedWaitsForTheLast) {
  EXPECT_EXIT(record_until(DN_RENAME, SIGINT), KilledBySignal(SIGINT), "");
  expect_whole("new");
  EXPECT_EQ(names_in(folder), whole);
}

TEST_F(InterruptedWriteDeathTest, AKillWhileFilesAreWrittenKeepsTheOldRun) {
  EXPECT_EXIT(record_until(DN_MODIFY, SIGKILL), KilledBySignal(SIGKILL), "");
  expect_whole("old");
  expect_next_run_tidies_up();
}

TEST_F(InterruptedWriteDeathTest, AKillWhileFilesAreRenamedIsNotTakenForAWholeRun) {
  EXPECT_EXIT(record_until(DN_RENAME, SIGKILL), KilledBySignal(SIGKILL), "");
  EXPECT_THAT([&] { read_results(folder); }, throws<InputError>("they may be of two runs"));
  expect_next_run_tidies_up();
}

}  // namespace
}  // namespace fatkernel::test
