#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "bench/tasks.hpp"
#include "harness/model/device_spec.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel::bench {

inline constexpr std::size_t mebi = std::size_t{1} << 20;

/// So much shared memory that a block has its SM to itself.
inline std::size_t over_half_an_sm(const DeviceSpec& device) {
  return (device.shared_bytes_per_sm / 2) + 1024;
}

/// Adds built-in tasks to a mix, with new buffers for whatever the caller does not pass. Tasks are
/// named for their kind and position, as "triad[4]", and their buffers as "triad[4].c". Each call
/// returns the task's output.
class MixBuilder {
 public:
  /// A new buffer of random values.
  Range input(const std::string& name, std::size_t size, Space space = Space::device);
  /// A new buffer that starts poisoned.
  Range output(const std::string& name, std::size_t size, Space space = Space::device);

  Range add(Task task);
  Range copy(Range from, Range to);

  Range bias_add(std::size_t size);
  Range bias_add(Range in);
  Range bias_add(Range in, Range bias);
  Range triad(std::size_t size);
  Range triad(Range a);
  Range saxpy(std::size_t size);
  Range dot(std::size_t size);
  Range sgemm(Tile tile, int size) { return sgemm(tile, {size, size, size}); }
  Range sgemm(Tile tile, GemmShape shape);
  Range spin(std::size_t blocks, std::chrono::nanoseconds duration, std::size_t shared_bytes = 0);

  Mix mix;

 private:
  Range add_buffer(Buffer buffer);

  [[nodiscard]] std::string next_name(const char* kind) const;
};

}  // namespace fatkernel::bench
