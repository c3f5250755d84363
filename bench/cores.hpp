// The host's cores that this process runs on.
#pragma once

#include <cstddef>
#include <map>

#include <sched.h>

namespace fatkernel::bench {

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

}  // namespace fatkernel::bench
