#include "harness/measure/watchdog.hpp"

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "harness/support/stopwatch.hpp"

namespace fatkernel {
namespace {

struct Wait {
  std::string doing;
  Stopwatch stopwatch{};
};

struct Waits {
  std::mutex mutex;
  std::map<const GpuWait*, Wait> under_way;
};

Waits& waits() {
  static Waits all;
  return all;
}

std::string& doing_now() {
  thread_local std::string doing;
  return doing;
}

}  // namespace

Watchdog::Watchdog(double seconds, std::function<void(const std::string& doing)> bark)
    : thread_([seconds, bark = std::move(bark)](const std::stop_token& stop) {
        std::condition_variable_any stopped;
        std::unique_lock lock(waits().mutex);
        while (!stop.stop_requested()) {
          stopped.wait_for(lock, stop, std::chrono::milliseconds(100), [] { return false; });
          for (const auto& [owner, wait] : waits().under_way) {
            if (wait.stopwatch.seconds() < seconds) continue;
            const std::string doing = wait.doing.empty() ? "a run on the GPU" : wait.doing;
            lock.unlock();
            bark(doing);
            return;
          }
        }
      }) {}

Doing::Doing(std::string name) : outer_(std::exchange(doing_now(), std::move(name))) {}
Doing::~Doing() { doing_now() = std::move(outer_); }

GpuWait::GpuWait() {
  const std::scoped_lock lock(waits().mutex);
  waits().under_way[this] = {doing_now()};
}

GpuWait::~GpuWait() {
  const std::scoped_lock lock(waits().mutex);
  waits().under_way.erase(this);
}

}  // namespace fatkernel
