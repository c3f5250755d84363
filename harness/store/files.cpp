#include "harness/store/files.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <mutex>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/model/errors.hpp"
#include "harness/store/signals.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view verb, const fs::path& path, std::error_code cause) {
  throw InputError(fmt::format("cannot {} {}: {}", verb, path.string(), cause.message()));
}

std::error_code last_error() { return {errno, std::generic_category()}; }

fs::path new_draft_path(const fs::path& folder) {
  static std::atomic<std::uint64_t> drafts = 0;
  remove_leftovers(folder);
  return folder / fmt::format(".{}{}.part", temporary_prefix(), drafts++);
}

/// Where a symbolic link leads, even if nothing is there yet.
fs::path followed(fs::path path) {
  constexpr int max_links = 40;  // As in Linux.
  std::error_code error;
  if (fs::is_other(path, error)) return path;  // To be refused. A pipe has no path to lead to.
  for (int links = 0; fs::is_symlink(path, error); ++links) {
    if (links == max_links) {
      fail("write", path, make_error_code(std::errc::too_many_symbolic_link_levels));
    }
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

/// A file written in `folder` on behalf of `target`, and removed unless it was moved there.
class Draft {
 public:
  Draft(const fs::path& folder, fs::path target)
      : path_(new_draft_path(folder)), target_(std::move(target)) {}
  Draft(Draft&&) = default;  // A moved-from path is empty.
  ~Draft() {
    std::error_code ignored;
    fs::remove(path_, ignored);
  }

  void write(std::string_view contents) const {
    std::error_code error;
    const fs::file_status status = fs::status(target_, error);
    if (error == std::errc::filename_too_long) fail("write", target_, error);
    // Renaming would replace a folder's or a device's entry with a plain file.
    if (!target_.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
      throw InputError(fmt::format("cannot write {}: it is not a plain file", target_.string()));
    }
    std::ofstream stream(path_, std::ios::binary);
    if (stream && fs::exists(status)) fs::permissions(path_, status.permissions(), error);
    stream << contents;
    stream.close();
    if (!stream) fail("write", target_, last_error());
    if (!fs::exists(status)) return;
    // Or a power cut could leave neither the old contents nor the new.
    const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    error = fdatasync(file) == 0 || errno == EINVAL ? std::error_code() : last_error();
    close(file);
    if (error) fail("write", target_, error);
  }

  void publish() const {
    std::error_code error;
    fs::rename(path_, target_, error);
    if (error) fail("write", target_, error);
  }

 private:
  fs::path path_;
  fs::path target_;
};

std::uintmax_t size_of_file(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) fail("read", path, error);
  return size;
}

std::string read_bytes(const fs::path& path, std::uintmax_t size) {
  std::string contents(size, '\0');
  std::ifstream stream(path, std::ios::binary);
  if (!stream.read(contents.data(), static_cast<std::streamsize>(size))) {
    fail("read", path, last_error());
  }
  return contents;
}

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

std::string read_file(const fs::path& path) {
  constexpr std::uintmax_t max_bytes = 256 << 20;
  const std::uintmax_t size = size_of_file(path);
  if (size > max_bytes) throw InputError("cannot read " + path.string() + ": it is over 256 MiB");
  return read_bytes(path, size);
}

std::string read_start(const fs::path& path) {
  return read_bytes(path, std::min<std::uintmax_t>(size_of_file(path), 4096));
}

void require_writable(const fs::path& path) {
  const fs::path target = followed(path);
  fs::path folder = fs::absolute(target).parent_path();
  std::error_code ignored;
  while (fs::symlink_status(folder, ignored).type() == fs::file_type::not_found) {
    folder = folder.parent_path();
  }
  const HeldSignals held;
  Draft(folder, target).write("\n");
}

void write_files(const std::vector<File>& files) {
  const HeldSignals held;
  std::vector<Draft> drafts;
  for (const File& file : files) {
    const fs::path target = followed(file.path);
    const fs::path folder = fs::absolute(target).parent_path();
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) fail("create", folder, error);
    drafts.emplace_back(folder, target).write(file.contents);
    if (is_asked_to_end()) fail("write", file.path, make_error_code(std::errc::interrupted));
  }
  for (const Draft& draft : drafts) draft.publish();
}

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
