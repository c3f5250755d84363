// Help, versions, and what differs between a terminal and a log.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/fixture.hpp"
#include "bench/options.hpp"
#include "bench/selection.hpp"
#include "tests/support/rows.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;
using testing::Not;

enum class Screen : std::uint8_t { terminal, pipe };

/// What `work` prints there, in a process with TERM=xterm and then `setting`.
std::string shown_on(Screen screen, std::string setting, const std::function<void()>& work) {
  int ends[2] = {};
  if (screen == Screen::terminal) {
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(ends[0]);
    ends[1] = open(ptsname(ends[0]), O_WRONLY | O_NOCTTY);
  } else if (pipe(ends) != 0) {
    return "no pipe";
  }
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    putenv(setting.data());
    work();
    std::fflush(stdout);
    std::_Exit(0);
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(ends[0], chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), count);
  }
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return text;
}

TEST(OnScreen, ProgressShowsOnlyOnATerminalThatCanEraseIt) {
  const auto work = [] {
    frontend::show_progress(0, 2, "blur");
    frontend::clear_progress();
  };
  EXPECT_EQ(shown_on(Screen::terminal, "TERM=xterm", work), "\r\033[K[1/2] blur\r\033[K");
  EXPECT_EQ(shown_on(Screen::terminal, "TERM=dumb", work), "");
  EXPECT_EQ(shown_on(Screen::pipe, "TERM=xterm", work), "");
  EXPECT_THAT(shown_on(Screen::terminal, "TERM=xterm", [] { frontend::print_message("hello"); }),
              testing::AllOf(HasSubstr("hello"), Not(HasSubstr("\033"))));
}

TEST(OnScreen, ColorShowsOnlyOnATerminalAndUnlessDeclined) {
  const auto is_colored = [](Screen screen, const char* setting,
                             const char* flag = "--benchmark_color=auto") {
    const std::string text = shown_on(screen, setting, [&] {
      const std::array arguments = {"fatkernel-bench", "--benchmark_format=console", flag};
      const Row row = timed_row("trio", "fat", 11);
      Measurement measured{row, {}, {}};
      measured.repetitions.push_back(row.times.value());
      bench::run_benchmarks(bench::select(bench::all_experiments(), "^trio/fat", {Cache::warm}),
                            bench::parse_options(arguments.size(), arguments.data()),
                            [&](auto&&...) -> const Measurement& { return measured; });
    });
    EXPECT_THAT(text, HasSubstr("trio/fat"));
    return text.find('\033') != std::string::npos;
  };
  EXPECT_TRUE(is_colored(Screen::terminal, "NO_COLOR="));
  EXPECT_FALSE(is_colored(Screen::terminal, "NO_COLOR=1"));
  EXPECT_FALSE(is_colored(Screen::terminal, "TERM=dumb"));
  EXPECT_FALSE(is_colored(Screen::pipe, "NO_COLOR="));
  EXPECT_TRUE(is_colored(Screen::pipe, "NO_COLOR=1", "--benchmark_color=true"));
}

TEST(OnScreen, EveryVerbHasAVersionAndHelpWithExamples) {
  const ScratchFolder scratch;
  const std::string version = scratch.run("fatkernel --version").out;
  const std::string overview = scratch.run("fatkernel --help").out;
  for (const std::string verb :
       {"init", "check", "run", "export", "show", "report", "trace", "compare"}) {
    const std::string command = "fatkernel " + verb;
    const Outcome help = scratch.run(fmt::format("{0} --help && {0} --version", command));
    EXPECT_EQ(help.exit_code, 0) << verb;
    EXPECT_THAT(help.out, HasSubstr("Examples:\n  " + command + ' '));
    EXPECT_THAT(help.out, testing::EndsWith('\n' + version));
    EXPECT_THAT(overview, HasSubstr("\n  " + command + ' '));
  }
  EXPECT_THAT(scratch.run("fatkernel-bench --help").out,
              HasSubstr("Examples:\n  fatkernel-bench "));
}

}  // namespace
}  // namespace fatkernel::test
