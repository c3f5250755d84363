#include "harness/store/process.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_process(std::string_view what, int error) {
  throw InputError(fmt::format("cannot {}: {}", what, std::generic_category().message(error)));
}

/// Compilers that run out of room may crash, or blame something else.
std::string note_on_room(const TemporaryFolder& scratch) {
  constexpr std::uintmax_t ample_bytes = 64 << 20;
  std::error_code ignored;  // Then the figure is the largest there is.
  const std::uintmax_t bytes = fs::space(scratch.path(), ignored).available;
  if (bytes >= ample_bytes) return "";
  return fmt::format("the disk of {} has only {} KiB free; make room, or set TMPDIR\n",
                     scratch.path().parent_path().string(), bytes >> 10);
}

bool is_plain_path(std::string_view path) {
  return path.starts_with('/') && std::ranges::all_of(path, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '.';
         });
}

std::vector<std::string> environment_with(const TemporaryFolder& scratch) {
  std::vector<std::string> settings{fmt::format("TMPDIR={}", scratch.path().string())};
  for (char** setting = environ; *setting != nullptr; ++setting) {
    if (!std::string_view(*setting).starts_with("TMPDIR=")) settings.emplace_back(*setting);
  }
  return settings;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

/// Returns an error number. The child leads a group, so that its own children can be ended too.
int spawn(pid_t& child, std::vector<std::string> command, std::vector<std::string> environment,
          const fs::path& folder, int output, int status) {
  // A program that ignores SIGCHLD, or waits for any child, never sees its child's status. So a
  // shell waits for the command and writes the status to a pipe. It parses none of the command's
  // words.
  command.insert(
      command.begin(),
      {"/bin/sh", "-c", R"(exec 2>/dev/null; (exec "$@" 2>&1 3>&-); echo $? >&3)", "sh"});
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, status, 3);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  sigset_t none;
  sigemptyset(&none);
  sigset_t defaults;
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGXFSZ);  // A compiler that outlived it might report half a file as whole.
  sigaddset(&defaults, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&child, command[0].c_str(), &actions, &attributes,
                                pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

bool has_ended(int status) {
  pollfd watched{.fd = status, .events = POLLIN, .revents = 0};
  return poll(&watched, 1, 0) > 0;
}

/// As a shell gives it. A shell that was killed gives none.
int read_status(int pipe) {
  std::array<char, 8> text{};
  while (read(pipe, text.data(), text.size() - 1) < 0 && errno == EINTR) {
  }
  return text[0] != '\0' ? std::stoi(text.data()) : 128 + SIGKILL;
}

/// A daemon that the child started may keep the pipe open for good.
std::string read_output(int pipe, int status, pid_t child, std::size_t max_bytes) {
  constexpr int patience_ms = 50;
  std::string output;
  std::array<char, 4096> chunk{};
  while (true) {
    if (is_asked_to_end()) {
      kill(-child, SIGKILL);
      return output;
    }
    const bool ended = has_ended(status);  // Asked first, so that the poll sees all that it wrote.
    pollfd watched{.fd = pipe, .events = POLLIN, .revents = 0};
    const int ready = poll(&watched, 1, ended ? 0 : patience_ms);
    if (ready == 0 && ended) return output;
    if (ready <= 0) continue;
    const ssize_t count = read(pipe, chunk.data(), chunk.size());
    if (count <= 0) return output;
    if (output.size() < max_bytes) output.append(chunk.data(), count);
  }
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const char* parent = chosen != nullptr && is_plain_path(chosen) ? chosen : P_tmpdir;
  remove_leftovers(parent);
  std::string name = fmt::format("{}/{}XXXXXX", parent, temporary_prefix());
  if (mkdtemp(name.data()) == nullptr) {
    const int error = errno;
    fail_process(fmt::format("create a folder in {}", parent), error);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::optional<fs::path> find_program(const std::string& name) {
  const auto runnable = [](const fs::path& path) -> std::optional<fs::path> {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored) || access(path.c_str(), X_OK) != 0) return std::nullopt;
    return fs::absolute(path);
  };
  if (name.find('/') != std::string::npos) return runnable(name);
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path == nullptr ? "" : search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (auto found = runnable(fs::path(folder) / name)) return found;
  }
  return std::nullopt;
}

std::filesystem::path find_in_toolkit(const std::string& name) {
  if (const auto found = find_program(name)) return *found;
  const char* const compiler = std::getenv("CUDACXX");
  for (const char* place :
       {"nvcc", compiler != nullptr ? compiler : "", "/usr/local/cuda/bin/nvcc"}) {
    const auto nvcc = find_program(place);
    if (!nvcc) continue;
    if (name == "nvcc") return *nvcc;
    if (const auto found = find_program(canonical(*nvcc).replace_filename(name))) return *found;
  }
  throw InputError(fmt::format(
      "{} is not on PATH, at $CUDACXX or in /usr/local/cuda/bin; install the CUDA toolkit", name));
}

std::string identity_of(const std::filesystem::path& program) {
  struct stat file{};
  stat(program.c_str(), &file);
  // A size and a time of modification can be the same for other contents, but no write leaves the
  // inode's time of change as it was.
  return fmt::format("{} {} {} {}.{}", program.string(), file.st_size, file.st_ino,
                     file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

ProcessResult run_process(const std::vector<std::string>& command, const fs::path& folder,
                          const TemporaryFolder& scratch, std::size_t max_output_bytes) {
  const std::string action = fmt::format("run {} in {}", command[0], folder.string());
  if (access(command[0].c_str(), X_OK) != 0) fail_process(action, errno);
  std::array<int, 4> ends = {-1, -1, -1, -1};  // Two pipes, for the output and the status.
  int error = pipe2(ends.data(), O_CLOEXEC) == 0 && pipe2(&ends[2], O_CLOEXEC) == 0 ? 0 : errno;
  pid_t child = 0;
  if (error == 0)
    error = spawn(child, command, environment_with(scratch), folder, ends[1], ends[3]);
  for (const int end : {ends[1], ends[3]}) close(end);
  std::string output = error == 0 ? read_output(ends[0], ends[2], child, max_output_bytes) : "";
  close(ends[0]);
  const int status = error == 0 ? read_status(ends[2]) : 0;
  close(ends[2]);
  if (error != 0) fail_process(action + " through /bin/sh", error);

  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {  // It may have been reaped already.
  }
  if (is_asked_to_end()) fail_process(fmt::format("finish {}", command[0]), EINTR);
  if (const int signal = status - 128; signal > 0 && signal < NSIG) {
    output +=
        fmt::format("{} was ended by signal {} ({})\n", command[0], signal, strsignal(signal));
  }
  if (status != 0) output += note_on_room(scratch);
  return {.succeeded = status == 0, .output = std::move(output)};
}

}  // namespace fatkernel
