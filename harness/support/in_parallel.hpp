#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <thread>
#include <vector>

namespace fatkernel {

/// Calls `work(i)` for each i below `count`, on as many threads as there are cores. No call starts
/// after one has thrown. Once all have ended, the exception of the lowest i is thrown here.
template <class Work>
void in_parallel(std::size_t count, Work work, std::size_t max_threads = SIZE_MAX) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
        next = count;
      }
    }
  };
  const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<std::jthread> workers(std::min({count, cores, max_threads}));
  for (std::jthread& worker : workers) worker = std::jthread(take_turns);
  workers.clear();  // Joins them.
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace fatkernel
