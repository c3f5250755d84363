#pragma once

#include <string>
#include <vector>

#include "examples/graphs/program.hpp"
#include "harness/runtime/executor.hpp"
#include "harness/runtime/segments.hpp"

namespace fatkernel::bench {

/// Holds graphs to what a program's own graph does to all its buffers, bit for bit, after one
/// launch and after three in a row.
class GraphVerifier {
 public:
  /// Saves what the buffers hold now and runs `original` from there. Throws WrongResultError if it
  /// leaves an output as it was, changes an input, or does not repeat itself. The program must
  /// outlive the verifier.
  GraphVerifier(const examples::Program& program, const ReadyPlan& original, cudaStream_t stream);

  /// Throws WrongResultError, naming the first byte that differs.
  void verify(const ReadyPlan& graph, const std::string& name) const;

  /// Gives the buffers their saved contents, and waits for that.
  void reset() const;

 private:
  struct Snapshot {
    std::vector<DeviceMemory> copies;
    Segments segments;
  };
  struct Outcome {
    int launches;
    Snapshot contents;
  };

  [[nodiscard]] Snapshot take_snapshot() const;
  void run(const ReadyPlan& graph, int launches) const;
  void require_declared_uses() const;

  const examples::Program& program_;
  cudaStream_t stream_;
  Snapshot initial_;
  std::vector<Outcome> outcomes_;
};

}  // namespace fatkernel::bench
