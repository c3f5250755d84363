#pragma once

#include <mutex>
#include <shared_mutex>

namespace fatkernel {

/// A call that runs its graph waits for the whole GPU, which would spoil the capture in which any
/// other call builds its result. So it has its turn alone, and the other calls share theirs.
class GpuTurn {
 public:
  explicit GpuTurn(bool runs_graph) {
    static std::shared_mutex mutex;
    if (runs_graph) {
      alone_ = std::unique_lock(mutex);
    } else {
      shared_ = std::shared_lock(mutex);
    }
  }

 private:
  std::unique_lock<std::shared_mutex> alone_;
  std::shared_lock<std::shared_mutex> shared_;
};

}  // namespace fatkernel
