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
  const char* const text = last_words.exchange(nullptr);
  if (text != nullptr) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text, std::strlen(text));
  }
  kill(getpid(), signal);  // So that a shell sees the signal, and stops its loop or script.
  // The first process of a container outlives that.
  if (text != nullptr) _exit(128 + signal);
  pending_signal = 0;
}

void note_signal(int signal) {
  pending_signal = signal;
  if (holds == 0 || holder != getpid()) end_if_asked();
}

void replace_handler(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = SA_RESTART | SA_NODEFER;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

// Blocking the signals would not do: they would go to another thread, such as the CUDA driver's.
HeldSignals::HeldSignals() {
  const std::scoped_lock lock(holds_mutex);
  if (holder.exchange(getpid()) != getpid()) holds = 0;
  if (holds++ == 0) replace_handler(SIG_DFL, note_signal);
}

HeldSignals::~HeldSignals() {
  const std::scoped_lock lock(holds_mutex);
  if (--holds > 0) return;
  if (last_words == nullptr) replace_handler(note_signal, SIG_DFL);
  end_if_asked();
}

bool is_asked_to_end() { return pending_signal != 0; }

void announce_ending(const char* text) {
  const std::scoped_lock lock(holds_mutex);
  last_words = text;
  replace_handler(SIG_DFL, note_signal);
}

}  // namespace fatkernel
