// The launches of `branches` on one stream. The graph is a chain, and fatkernel finds from the
// kernels' addresses that they share no data, so no option is needed.
#include <vector>

#include "small_jobs.hpp"

namespace examples {

Program one_stream() {
  Program program;
  const std::vector<Job> jobs = small_jobs(program);
  cudaStream_t stream = program.new_stream();
  program.capture(stream, [&] {
    for (const Job& job : jobs) job(stream);
  });
  return program;
}

}  // namespace examples
