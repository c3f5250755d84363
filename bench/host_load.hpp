// Other work for the host's cores, and the means to see what a waiting thread takes from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include <sched.h>

namespace fatkernel::bench {

/// The CPU time of all this process's threads, the driver's included.
double process_cpu_seconds();

/// How many logical CPUs this thread may run on.
std::size_t usable_cores();

/// While it lives, every thread of this process runs on the first `count` usable cores. Throws
/// UnsupportedError if there are fewer, or the system refuses.
class HeldToCores {
 public:
  explicit HeldToCores(std::size_t count);
  ~HeldToCores();
  HeldToCores(const HeldToCores&) = delete;
  HeldToCores& operator=(const HeldToCores&) = delete;

 private:
  void release() const noexcept;

  std::map<pid_t, cpu_set_t> before_;
};

struct LoadResult {
  double seconds;
  std::uint64_t checksum;  ///< The same for the same arguments.
};

/// Runs OpenMP loops of about a millisecond, each split evenly over `threads`. Each ends in a
/// barrier, so a thread that loses its core holds up the others.
LoadResult run_openmp_load(std::size_t threads, int loops);

}  // namespace fatkernel::bench
