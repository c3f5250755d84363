#include "bench/cores.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <unistd.h>

#include "harness/model/errors.hpp"

namespace fatkernel::bench {
namespace {

cpu_set_t cores_of(pid_t thread) {
  cpu_set_t cores{};
  // A thread may end at any time.
  if (sched_getaffinity(thread, sizeof cores, &cores) != 0 && errno != ESRCH) {
    throw UnsupportedError(fmt::format("the cores cannot be listed: {}", std::strerror(errno)));
  }
  return cores;
}

std::vector<pid_t> list_threads() {
  std::vector<pid_t> threads;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", error)) {
    threads.push_back(std::stoi(entry.path().filename()));
  }
  return threads;
}

}  // namespace

std::size_t usable_cores() {
  const cpu_set_t cores = cores_of(0);
  return CPU_COUNT(&cores);
}

HeldToCores::HeldToCores(std::size_t count) {
  if (usable_cores() < count) {
    throw UnsupportedError(
        fmt::format("it needs {} cores, and this process may use {}", count, usable_cores()));
  }
  cpu_set_t kept = cores_of(0);
  for (int core = CPU_SETSIZE - 1; std::cmp_greater(CPU_COUNT(&kept), count); --core) {
    CPU_CLR(core, &kept);
  }
  for (const pid_t thread : list_threads()) before_[thread] = cores_of(thread);
  if (before_.empty()) throw UnsupportedError("/proc does not list this process's threads");
  for (const auto& [thread, cores] : before_) {
    if (sched_setaffinity(thread, sizeof kept, &kept) == 0 || errno == ESRCH) continue;
    const std::string cause = std::strerror(errno);
    release();
    throw UnsupportedError("threads cannot be held to cores: " + cause);
  }
}

HeldToCores::~HeldToCores() { release(); }

void HeldToCores::release() const noexcept {
  for (const pid_t thread : list_threads()) {
    // A thread that began meanwhile gets the main thread's cores.
    const cpu_set_t& cores = before_.at(before_.contains(thread) ? thread : getpid());
    sched_setaffinity(thread, sizeof cores, &cores);
  }
}

}  // namespace fatkernel::bench
