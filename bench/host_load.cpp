#include "bench/host_load.hpp"

#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <unistd.h>

#include "harness/measure/stopwatch.hpp"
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

double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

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

LoadResult run_openmp_load(std::size_t threads, int loops) {
  constexpr int steps = 500'000;  // Each needs the one before, so none can be left out.
  std::uint64_t checksum = 0;
  Stopwatch stopwatch;
  for (int loop = -1; loop < loops; ++loop) {
    if (loop == 0) stopwatch = {};  // The one before has started the threads.
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : checksum)
    for (std::size_t i = 0; i < threads; ++i) {
      std::uint64_t state = i + loop + 2;
      for (int step = 0; step < steps; ++step) state = (state ^ (state >> 31)) * 0x9e3779b97f4a7c15;
      checksum += state;
    }
  }
  return {stopwatch.seconds(), checksum};
}

}  // namespace fatkernel::bench
