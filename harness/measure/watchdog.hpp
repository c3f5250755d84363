// Notices work on the GPU that never ends. No CUDA call can stop such work or return while it
// runs, so all that can be done is to say what it was and leave the process.
#pragma once

#include <functional>
#include <string>
#include <thread>

namespace fatkernel {

/// While it lives, it calls `bark` from a thread of its own when a GpuWait has lasted `seconds`,
/// with what was being done. `bark` should end the process with std::_Exit.
class Watchdog {
 public:
  Watchdog(double seconds, std::function<void(const std::string& doing)> bark);

 private:
  std::jthread thread_;
};

/// Names what this thread is doing, for the waits inside it.
class Doing {
 public:
  explicit Doing(std::string name);
  ~Doing();
  Doing(const Doing&) = delete;
  Doing& operator=(const Doing&) = delete;

 private:
  std::string outer_;
};

/// Lives for as long as this thread queues one run and waits for it.
class GpuWait {
 public:
  GpuWait();
  ~GpuWait();
  GpuWait(const GpuWait&) = delete;
  GpuWait& operator=(const GpuWait&) = delete;
};

}  // namespace fatkernel
