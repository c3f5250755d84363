// Ways in which writing goes wrong, for use in a death test's own process.
#pragma once

#include <csignal>
#include <filesystem>
#include <set>
#include <string>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace fatkernel::test {

/// The kernel sends this process `signal` as the first `event`, such as DN_MODIFY or DN_RENAME,
/// happens in `folder`. It lasts through exec.
inline void signal_at(int event, const std::filesystem::path& folder, int signal) {
  const int watched = open(folder.c_str(), O_RDONLY | O_DIRECTORY);
  if (signal != SIGKILL)
    std::signal(signal, SIG_DFL);  // A background job starts with some ignored.
  fcntl(watched, F_SETSIG, signal);
  fcntl(watched, F_NOTIFY, event);
}

/// Some sandboxes cannot.
inline bool can_signal_at_events() { return access("/proc/sys/fs/dir-notify-enable", F_OK) == 0; }

/// Writes past this size fail, as on a full disk.
inline void limit_files_to(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, SIG_IGN);
}

inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    names.insert(entry.path().lexically_relative(folder));
  }
  return names;
}

}  // namespace fatkernel::test
