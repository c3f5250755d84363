// The launches of `branches` on one stream. The graph is a chain, and naming the buffers lets
// fatkernel find that none of its edges is needed.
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
  program.options.buffers = program.buffers;
  return program;
}

}  // namespace examples
