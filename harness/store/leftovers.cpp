#include "harness/store/leftovers.hpp"

#include <cerrno>
#include <charconv>
#include <csignal>
#include <ctime>
#include <fstream>
#include <mutex>
#include <set>
#include <string_view>
#include <system_error>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view name_start = "fatkernel-";
constexpr std::size_t place_digits = 16;

/// A process's id means something only within one boot of one machine, and one namespace.
std::string this_place() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code ignored;
  const fs::path processes = fs::read_symlink("/proc/self/ns/pid", ignored);
  return fmt::format("{:016x}", stable_hash(boot + processes.string()));
}

bool is_leftover(const fs::path& path, std::string_view here) {
  const std::string whole_name = path.filename();
  std::string_view name = whole_name;
  if (name.starts_with('.')) name.remove_prefix(1);
  if (!name.starts_with(name_start)) return false;
  name.remove_prefix(name_start.size());
  if (name.find_first_not_of("0123456789abcdef") != place_digits || name[place_digits] != '-') {
    return false;
  }
  pid_t owner = 0;
  const char* end = std::from_chars(name.data() + place_digits + 1, name.end(), owner).ptr;
  struct stat status{};
  if (owner <= 0 || *end != '-' || lstat(path.c_str(), &status) != 0 ||
      status.st_uid != geteuid()) {
    return false;
  }
  if (name.starts_with(here)) return kill(owner, 0) != 0 && errno == ESRCH;
  constexpr std::time_t day_s = 86'400;
  return std::time(nullptr) - status.st_mtime > day_s;
}

bool is_first_visit(const fs::path& folder) {
  static std::mutex mutex;
  static std::set<std::pair<pid_t, fs::path>> visited;
  const std::scoped_lock lock(mutex);
  return visited.emplace(getpid(), folder).second;
}

}  // namespace

std::string temporary_prefix() {
  return fmt::format("{}{}-{}-", name_start, this_place(), getpid());
}

void remove_leftovers(const fs::path& folder) {
  const bool is_own = folder.filename().string().starts_with(temporary_prefix());
  if (is_own || !is_first_visit(folder)) return;
  const std::string here = this_place();
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (is_leftover(entry->path(), here)) fs::remove_all(entry->path(), ignored);
  }
}

}  // namespace fatkernel
