// 256 small independent kernels, dealt to 32 streams. The graph shows that its branches are
// independent, so no option is needed.
#include <cstddef>
#include <vector>

#include "small_jobs.hpp"

namespace examples {

Program branches() {
  Program program;
  const std::vector<Job> jobs = small_jobs(program);
  cudaStream_t origin = program.new_stream();
  cudaEvent_t event = program.new_event();
  std::vector<cudaStream_t> streams(32);
  for (cudaStream_t& stream : streams) stream = program.new_stream();

  program.capture(origin, [&] {
    check(cudaEventRecord(event, origin), "forking");
    for (cudaStream_t stream : streams) check(cudaStreamWaitEvent(stream, event), "forking");
    for (std::size_t i = 0; i < jobs.size(); ++i) jobs[i](streams[i % streams.size()]);
    for (cudaStream_t stream : streams) {
      check(cudaEventRecord(event, stream), "joining");
      check(cudaStreamWaitEvent(origin, event), "joining");
    }
  });
  return program;
}

}  // namespace examples
