// Eight modules have each captured ten small kernels, and the program strings their graphs together
// as child graphs. Beside them runs a branch of sixteen kernels from a high-priority stream.
#include <cstddef>
#include <span>
#include <vector>

#include "small_jobs.hpp"

namespace examples {

Program nested() {
  constexpr std::size_t module_count = 8;
  constexpr std::size_t module_jobs = 10;
  constexpr std::size_t urgent_jobs = 16;
  Program program;
  const std::vector<Job> jobs = small_jobs(program, (module_count * module_jobs) + urgent_jobs);
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "reading the range of priorities");
  cudaStream_t stream = program.new_stream();
  cudaStream_t urgent = program.new_stream(highest);
  cudaEvent_t event = program.new_event();

  std::vector<SharedGraph> modules(module_count);
  for (std::size_t i = 0; i < module_count; ++i) {
    modules[i] = capture_graph(stream, [&] {
      for (const Job& job : std::span(jobs).subspan(i * module_jobs, module_jobs)) job(stream);
    });
  }
  program.capture(stream, [&] {
    check(cudaEventRecord(event, stream), "forking");
    check(cudaStreamWaitEvent(urgent, event), "forking");
    for (const Job& job : std::span(jobs).last(urgent_jobs)) job(urgent);
    for (const SharedGraph& module : modules) {
      cudaGraphNodeParams child{};
      child.type = cudaGraphNodeTypeGraph;
      child.graph.graph = module.get();  // The node takes a clone.
      capture_node(stream, child);
    }
    check(cudaEventRecord(event, urgent), "joining");
    check(cudaStreamWaitEvent(stream, event), "joining");
  });
  program.options.buffers = program.buffers;
  program.instance_flags = cudaGraphInstantiateFlagUseNodePriority;
  return program;
}

}  // namespace examples
