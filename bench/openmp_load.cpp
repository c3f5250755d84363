#include "bench/openmp_load.hpp"

#include <cstdlib>
#include <thread>

#include <fmt/core.h>
#include <strings.h>

#include "harness/model/errors.hpp"
#include "harness/support/stopwatch.hpp"

namespace fatkernel::bench {
namespace {

std::size_t start_team(std::size_t threads) {
  std::size_t started = 0;
#pragma omp parallel num_threads(threads) reduction(+ : started)
  ++started;
  return started;
}

std::uint64_t work_on(std::size_t piece) {
  std::uint64_t state = piece + 1;
  // Each step needs the one before, so none can be left out.
  for (int step = 0; step < 500'000; ++step) state = (state ^ (state >> 31)) * 0x9e3779b97f4a7c15;
  return state;
}

}  // namespace

void require_free_openmp_threads(std::size_t threads) {
  const char* bind = std::getenv("OMP_PROC_BIND");
  if (bind != nullptr ? strcasecmp(bind, "false") != 0
                      : std::getenv("OMP_PLACES") || std::getenv("GOMP_CPU_AFFINITY")) {
    throw UnsupportedError("OpenMP has bound this program to one core; set OMP_PROC_BIND=false");
  }
  std::size_t started = 0;
  std::thread([&] { started = start_team(threads); }).join();  // The team ends with its thread.
  if (started < threads) {
    throw UnsupportedError(
        fmt::format("OpenMP starts {} of {} threads; unset OMP_THREAD_LIMIT and OMP_DYNAMIC",
                    started, threads));
  }
}

LoadResult run_openmp_load(std::size_t threads, std::size_t pieces_each, Schedule schedule) {
  const std::size_t pieces = threads * pieces_each;
  std::uint64_t checksum = 0;
  start_team(threads);
  const Stopwatch stopwatch;
  if (schedule == Schedule::dynamic) {
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(+ : checksum)
    for (std::size_t piece = 0; piece < pieces; ++piece) checksum += work_on(piece);
    return {stopwatch.seconds(), checksum};
  }
  for (std::size_t first = 0; first < pieces; first += threads) {
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : checksum)
    for (std::size_t piece = first; piece < first + threads; ++piece) checksum += work_on(piece);
  }
  return {stopwatch.seconds(), checksum};
}

}  // namespace fatkernel::bench
