// `fatkernel record` runs the program with the recorder in it, and then puts the recording in
// place.
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <ranges>
#include <set>
#include <system_error>
#include <tuple>

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/record/recording.hpp"
#include "harness/report/text.hpp"
#include "harness/runtime/device.hpp"
#include "harness/store/files.hpp"
#include "harness/store/process.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::cli {
namespace {

namespace fs = std::filesystem;
using record::Report;

constexpr const char* cuda_injection = "CUDA_INJECTION64_PATH";
constexpr const char* nvtx_injection = "NVTX_INJECTION64_PATH";

/// The driver would pass over a library that does not load, without a word.
fs::path find_recorder() {
  constexpr const char* name = "libfatkernel-recorder.so";
  const fs::path own_folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& folder : {own_folder, own_folder / FATKERNEL_RECORDER_FOLDER}) {
    const fs::path path = (folder / name).lexically_normal();
    if (!exists(path)) continue;
    if (dlopen(path.c_str(), RTLD_LAZY) != nullptr) return path;
    throw InputError(
        fmt::format("the recorder cannot be loaded: {}; put the toolkit's CUPTI on LD_LIBRARY_PATH",
                    dlerror()));
  }
  throw InputError(fmt::format(
      "{} is missing; build fatkernel with a toolkit that has CUPTI (cuda-cupti-dev)", name));
}

/// The last marks the others as whole.
constexpr const char* recording_parts[] = {"code", "memory", "arguments.bin", "mix.yaml"};

/// Only the files of an earlier recording are replaced. The folder's others stay.
void require_replaceable(const fs::path& folder) {
  require_writable(folder / "mix.yaml");
  const bool is_recording = is_regular_file(folder / "mix.yaml") &&
                            read_start(folder / "mix.yaml").starts_with(record::marker);
  const auto refuse = [](const fs::path& path) {
    throw InputError(fmt::format(
        "recording would remove {}, which is no part of a recording; move it, or use another -o",
        path.string()));
  };
  for (const char* part : recording_parts) {
    if (!exists(folder / part)) continue;
    if (!is_recording) refuse(folder / part);
    if (!is_directory(folder / part)) continue;
    for (const fs::path& file : fs::directory_iterator(folder / part)) {
      const std::string name = file.filename();
      const std::string kind =
          name.substr(std::min(name.find_first_not_of("0123456789"), name.size()));
      const std::set<std::string> kinds = {".fatbin",         ".cubin",      ".ptx",
                                           ".init.bin",       ".expect.bin", ".init.pointers",
                                           ".expect.pointers"};
      if (!kinds.contains(kind)) refuse(file);
    }
  }
}

/// A private folder on the file system of the recording's place, so that renames put that there.
class Staging {
 public:
  explicit Staging(fs::path place) {
    while (!exists(place)) place = place.parent_path();
    remove_leftovers(place);
    std::string name = place / fmt::format(".{}XXXXXX", temporary_prefix());
    if (mkdtemp(name.data()) == nullptr) {
      throw InputError(fmt::format("cannot create a folder in {}: {}", place.string(),
                                   std::generic_category().message(errno)));
    }
    path_ = name;
  }
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }

  /// By the folders of the processes that made them.
  [[nodiscard]] std::map<fs::path, Report> reports() const {
    std::map<fs::path, Report> found;
    std::error_code ignored;
    for (const fs::path& folder : fs::directory_iterator(path_, ignored)) {
      if (std::optional<Report> report = record::read_report(folder)) found[folder] = *report;
    }
    return found;
  }

 private:
  fs::path path_;
};

/// While it lives, requests to end go to the program, and this process waits for that.
class RunningProgram {
 public:
  RunningProgram(const fs::path& program, std::vector<std::string> words) {
    sigemptyset(&watched_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
      sigaddset(&watched_, signal);
    pthread_sigmask(SIG_BLOCK, &watched_, &unblocked_);
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &unblocked_);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    const int error =
        posix_spawn(&child_, program.c_str(), nullptr, &attributes, pointers.data(), environ);
    posix_spawnattr_destroy(&attributes);
    if (error == 0) return;
    pthread_sigmask(SIG_SETMASK, &unblocked_, nullptr);
    throw InputError(
        fmt::format("cannot run {}: {}", words[0], std::generic_category().message(error)));
  }
  ~RunningProgram() { pthread_sigmask(SIG_SETMASK, &unblocked_, nullptr); }
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;

  /// Its status as from waitpid, or nothing if it still runs after a tenth of a second.
  [[nodiscard]] std::optional<int> wait_briefly() const {
    const timespec patience{0, 100'000'000};
    siginfo_t sent{};
    const int signal = sigtimedwait(&watched_, &sent, &patience);
    // The terminal has sent its own to the program too.
    if (signal > 0 && signal != SIGCHLD && sent.si_code != SI_KERNEL) kill(child_, signal);
    int status = 0;
    return waitpid(child_, &status, WNOHANG) == child_ ? std::optional(status) : std::nullopt;
  }

 private:
  sigset_t watched_{}, unblocked_{};
  pid_t child_ = 0;
};

std::string why_cuda_did_not_start() {
  unsetenv(cuda_injection);  // This process is not to be recorded.
  try {
    count_devices();
  } catch (const NoGpuError& error) {
    return fmt::format("the program made no launch, and there is {}", error.what());
  }
  return "the program made no launch, and did not start CUDA";
}

/// A recording comes before a refusal, and the process that did the most work before the others.
std::pair<fs::path, Report> chief_report(const std::map<fs::path, Report>& reports) {
  if (reports.empty()) return {{}, {Report::State::missed, why_cuda_did_not_start()}};
  return *std::ranges::max_element(reports, {}, [](const auto& pair) {
    const Report& report = pair.second;
    return std::tuple(report.state == Report::State::recorded,
                      report.state == Report::State::refused, report.calls);
  });
}

void say(const std::string& text) { frontend::print_message(printable_lines(text)); }

/// Returns where it is. That is another folder if the program has meanwhile made this one unfit.
fs::path put_in_place(const fs::path& recording, const fs::path& folder, const Staging& staging) {
  try {
    require_replaceable(folder);
    fs::create_directories(folder.parent_path());
  } catch (const std::exception& error) {
    say(error.what());
    fs::path other = staging.path().parent_path() / fmt::format("recording-{}", getpid());
    fs::rename(recording, other);
    return other;
  }
  if (!exists(folder)) {
    fs::rename(recording, folder);
    return folder;
  }
  if (exists(folder / "mix.yaml")) {  // A power cut must not take both recordings.
    const int place = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
    syncfs(place);
    close(place);
  }
  for (const char* part : std::views::reverse(recording_parts)) {
    if (exists(folder / part)) fs::rename(folder / part, staging.path() / part);
  }
  for (const char* part : recording_parts) fs::rename(recording / part, folder / part);
  return folder;
}

bool is_crash(int signal) {
  return std::set{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSYS, SIGTRAP}.contains(
      signal);
}

}  // namespace

ExitCode execute(const RecordCommand& command) {
  if (command.words.empty()) throw InputError("name the program to record, after --");
  if (command.request.skip > 0 && command.request.kind == record::Request::Kind::step)
    throw InputError("--skip needs --nvtx, --profiler-range, --launches or --graph");
  if (const char* const other = std::getenv(cuda_injection); other != nullptr && *other != '\0') {
    throw InputError(
        fmt::format("this is already under a profiler, since {} names {}; CUDA serves only one",
                    cuda_injection, other));
  }
  const std::optional<fs::path> program = find_program(command.words.front());
  if (const std::string& name = command.words.front(); !program) {
    throw InputError(name.find('/') != std::string::npos && fs::exists(name)
                         ? name + " is not executable"
                         : fmt::format("there is no program {} to run", name));
  }
  const fs::path recorder = find_recorder();
  const fs::path folder = weakly_canonical(absolute(command.folder) / "mix.yaml").parent_path();
  require_replaceable(folder);

  const HeldSignals held;
  const Staging staging(folder);
  record::Request request = command.request;
  request.folder = staging.path();
  setenv(record::request_variable, format_request(request).c_str(), 1);
  setenv(cuda_injection, recorder.c_str(), 1);
  if (request.kind == record::Request::Kind::nvtx_range)
    setenv(nvtx_injection, recorder.c_str(), 1);

  const RunningProgram running(*program, command.words);
  std::set<std::string> refusals;
  std::optional<int> status;
  while (!(status = running.wait_briefly())) {
    for (const auto& [process, report] : staging.reports()) {
      if (report.state == Report::State::refused && refusals.insert(report.message).second)
        say(fmt::format("nothing is recorded: {}\nThe program runs on unchanged.", report.message));
    }
  }

  const int signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
  const int code = signal != 0 ? 128 + signal : WEXITSTATUS(*status);
  const auto [process, report] = chief_report(staging.reports());
  if (report.state == Report::State::recorded && !is_crash(signal)) {
    fs::path place = put_in_place(process / record::recording_name, folder, staging);
    if (place == folder) place = command.folder;
    say(fmt::format(
        "recorded {}.\n{} holds the program's code and data, and only you can read it. Next:\n"
        "  fatkernel run {}",
        report.message, place.string(), (place / "mix.yaml").string()));
    return static_cast<ExitCode>(code);
  }
  if (signal != 0) {
    say(fmt::format("nothing is recorded: the program was ended by signal {} ({})", signal,
                    strsignal(signal)));
  } else if (report.state == Report::State::watching) {
    say("nothing is recorded: the program ended before the stretch did, without running its exit "
        "handlers");
  } else if (!refusals.contains(report.message)) {
    say("nothing is recorded: " + report.message);
  }
  return code != 0 ? static_cast<ExitCode>(code) : ExitCode::bad_input;
}

}  // namespace fatkernel::cli
