// `fatkernel record` around programs that need no GPU.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "harness/record/recording.hpp"
#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

class RecordVerb : public testing::Test {
 protected:
  /// `fake STATE TEXT` leaves what the recorder would, in the folder that the request ends with.
  RecordVerb() {
    write_files({{folder.path() / "fake", fmt::format(R"(
own=${{FATKERNEL_RECORD%\"}}; own=${{own##*\"}}/$$
mkdir -p "$own/recording/code" "$own/recording/memory"
touch "$own/recording/arguments.bin" "$own/recording/code/0.ptx"
printf '%s\n' '{}' "$2" > "$own/recording/mix.yaml"
echo "$1 1 \"$2\"" > "$own/report"
)",
                                                      record::marker)}});
  }

  void expect(const std::string& command, int code, const std::string& message,
              const std::string& left) const {
    const Outcome outcome = folder.run(command);
    EXPECT_EQ(outcome.exit_code, code) << command;
    EXPECT_THAT(outcome.err, testing::HasSubstr(message));
    EXPECT_EQ(folder.run("ls -A | grep -v '^fake$'; tail -n 1 step/mix.yaml").out, left) << command;
  }

  ScratchFolder folder;
};

TEST_F(RecordVerb, GivesTheProgramItsArgumentsInputOutputAndExitCodeUnchanged) {
  const Outcome outcome = folder.run(
      R"(echo in | fatkernel record -- sh -c 'cat; printf "%s|" "$@"; exit 7' sh '$HOME; x' '[a,b]' '' -o -- --help)");
  EXPECT_EQ(outcome.out, "in\n$HOME; x|[a,b]||-o|--|--help|");
  EXPECT_EQ(outcome.exit_code, 7);
}

TEST_F(RecordVerb, NamesTheCauseAndLeavesNoFolder) {
  expect("fatkernel record -o a/b/step -- true", 2, "made no launch", "");
  expect("CUDA_VISIBLE_DEVICES=-1 fatkernel record -- true", 2, "there is no usable GPU", "");
  expect("fatkernel record -- ./fake", 2, "./fake is not executable", "");
  expect("fatkernel record -o step -- sh fake 2 'the stretch uses IPC'", 2, "uses IPC", "");
  expect("fatkernel record -o step -- sh fake 0 ''", 2, "exit handlers", "");
  expect("fatkernel record -o step -- sh -c 'sh fake 1 a; kill -KILL $$'", 137, "signal 9", "");
  expect("CUDA_INJECTION64_PATH=/opt/nsight.so fatkernel record -- touch ran", 2,
         "already under a profiler", "");
  expect("fatkernel record -- ./absent", 2, "there is no program ./absent", "");
  expect("fatkernel record touch ran", 2, "put -- before the program", "");
  expect("fatkernel record --skip 2 -- touch ran", 2, "--skip needs", "");
  expect("fatkernel record --graph --launches 2 -- touch ran", 2, "excludes", "");
}

TEST_F(RecordVerb, ReplacesOnlyAnEarlierRecordingAndOnlyByAWholeOne) {
  expect("fatkernel record -o step -- sh fake 1 first", 0, "only you can read it", "step\nfirst\n");
  expect("fatkernel record -o step -- true", 2, "no launch", "step\nfirst\n");
  expect("fatkernel record -o step/ -- sh -c 'sh fake 2 no; sh fake 1 second; exit 3'", 3,
         "recorded second", "step\nsecond\n");
  expect("cd step; touch notes; fatkernel record -o . -- sh ../fake 1 third && test -e notes", 0,
         "recorded third", "step\nthird\n");
  expect("touch step/code/mine.ptx; fatkernel record -o step -- touch ran", 2, "would remove",
         "step\nthird\n");
}

TEST_F(RecordVerb, KeepsTheRecordingElsewhereIfTheProgramTakesItsPlace) {
  expect(
      "fatkernel record -o step -- sh -c 'sh fake 1 a; mkdir step; echo mine > step/mix.yaml' && "
      "rm -r recording-*/code recording-*",
      0, "holds the program's code", "step\nmine\n");
}

TEST_F(RecordVerb, PassesARequestToEndOnAndKeepsAWholeStretch) {
  expect("fatkernel record -o step -- sh -c 'sh fake 1 whole; kill -TERM $PPID; exec sleep 60'",
         143, "recorded whole", "step\nwhole\n");
}

}  // namespace
}  // namespace fatkernel::test
