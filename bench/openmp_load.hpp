// Other work for the host's cores, to see what a waiting thread takes from it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fatkernel::bench {

/// Throws UnsupportedError if the environment makes OpenMP bind its threads or start fewer.
void require_free_openmp_threads(std::size_t threads);

/// Two ways to run the same pieces of work, of under a millisecond each.
enum class Schedule : std::uint8_t {
  lockstep,  ///< A loop of one piece per thread, again and again. A late thread holds up the rest.
  dynamic,   ///< One loop, in which a thread takes the next piece when it is free.
};

struct LoadResult {
  double seconds;
  std::uint64_t checksum;  ///< The same for either schedule.
};

LoadResult run_openmp_load(std::size_t threads, std::size_t pieces_each, Schedule schedule);

}  // namespace fatkernel::bench
