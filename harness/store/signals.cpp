#include "harness/store/signals.hpp"

#include <atomic>
#include <csignal>
#include <cstring>
#include <mutex>

#include <unistd.h>

namespace fatkernel {
namespace {

std::mutex holds_mutex;  // The handler cannot take it, and so reads only atomics.
std::atomic<int> holds = 0;
std::atomic<pid_t> holder = 0;  // A forked child has the count, but not the threads that lower it.
std::atomic<int> pending_signal = 0;
std::atomic<const char*> last_words = nullptr;

void end_if_asked() {
  const int signal = pending_signal;
  if (signal == 0) return;
  std::signal(signal, SIG_DFL);
  if (const char* const text = last_words.exchange(nullptr)) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text, std::strlen(text));
  }
  kill(getpid(), signal);  // So that a shell sees the signal, and stops its loop or script.
  _exit(128 + signal);     // The first process of a container outlives that.
}

void note_signal(int signal) {
  pending_signal = signal;
  if (holds == 0 || holder != getpid()) end_if_asked();
}

}  // namespace

HeldSignals::HeldSignals() {
  const std::scoped_lock lock(holds_mutex);
  if (holder.exchange(getpid()) != getpid()) holds = 0;
  ++holds;
}

HeldSignals::~HeldSignals() {
  const std::scoped_lock lock(holds_mutex);
  if (--holds == 0) end_if_asked();
}

bool is_asked_to_end() { return pending_signal != 0; }

// Blocking the signals would not do: they would go to another thread, such as the CUDA driver's.
void handle_requests_to_end(const char* text) {
  last_words = text;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = note_signal;
    action.sa_flags = SA_RESTART | SA_NODEFER;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace fatkernel
