#include "bench/graphs/graph_verifier.hpp"

#include <cstddef>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"

namespace fatkernel::bench {

GraphVerifier::GraphVerifier(const examples::Program& program, const ReadyPlan& original,
                             cudaStream_t stream)
    : program_(program), stream_(stream), initial_(take_snapshot()) {
  for (const int launches : {1, 3}) {
    run(original, launches);
    require_declared_uses();
    outcomes_.push_back({launches, take_snapshot()});
  }
  verify(original, "a second run of the original graph");
}

void GraphVerifier::verify(const ReadyPlan& graph, const std::string& name) const {
  for (const auto& [launches, contents] : outcomes_) {
    run(graph, launches);
    const std::optional<Difference> difference = contents.segments.first_difference(stream_);
    if (!difference) continue;
    throw WrongResultError(
        fmt::format("{} is wrong after launch {}: byte {} of {} is {:#04x}, not {:#04x}", name,
                    launches, difference->index, program_.buffers[difference->segment].name,
                    difference->got, difference->want));
  }
}

void GraphVerifier::reset() const {
  cudaGetLastError();  // Thrust would take an earlier call's error for its own.
  initial_.segments.fill(stream_);
  check(cudaStreamSynchronize(stream_), "restoring the buffers");
}

GraphVerifier::Snapshot GraphVerifier::take_snapshot() const {
  std::vector<DeviceMemory> copies;
  std::vector<Segment> segments;
  for (const NamedBuffer& buffer : program_.buffers) {
    std::byte* const copy = copies.emplace_back(allocate(buffer.bytes)).get();
    queue_copy(buffer.data, copy, buffer.bytes, stream_);
    segments.push_back({.data = static_cast<std::byte*>(const_cast<void*>(buffer.data)),
                        .size = buffer.bytes,
                        .type = ElementType::u8,
                        .copy = copy});
  }
  check(cudaStreamSynchronize(stream_), "saving the buffers");
  return {std::move(copies), Segments(std::move(segments))};
}

void GraphVerifier::run(const ReadyPlan& graph, int launches) const {
  reset();
  const GpuWait wait;
  for (int launch = 0; launch < launches; ++launch) graph(stream_);
  check(cudaStreamSynchronize(stream_), "running a graph");
}

void GraphVerifier::require_declared_uses() const {
  const std::vector<Findings> findings = initial_.segments.inspect(stream_);
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const bool is_output = program_.uses[i] == examples::Use::written;
    if (findings[i].changed == is_output) continue;
    throw WrongResultError(fmt::format(
        "the original graph {} {}", is_output ? "did not change its output" : "changed its input",
        program_.buffers[i].name));
  }
}

}  // namespace fatkernel::bench
