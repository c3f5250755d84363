#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "harness/runtime/executor.hpp"
#include "harness/runtime/gate.hpp"
#include "harness/runtime/mix_memory.hpp"
#include "harness/runtime/segments.hpp"

namespace fatkernel {

/// Knows a mix's right answer, and checks any way of running it. Its errors are WrongResultError,
/// naming the task, the index and both values.
class Verifier {
 public:
  /// About 25 ms of CPU time. A mix that needs more has its outputs sampled.
  static constexpr std::size_t default_reference_reads = std::size_t{1} << 20;

  /// Runs the tasks one by one, checks each against its CPU reference and keeps the outputs. Then
  /// it runs them again, so that a nondeterministic kernel is not blamed on a strategy, and holds
  /// the buffers to their `expect`. Throws FaultError if a task writes to a guard.
  ///
  /// With `allows_spread`, floating-point outputs that differ between serial runs are no error.
  /// Several more runs then show how far each buffer strays, and its tolerance is set from that.
  Verifier(const MixMemory& memory, const DeviceCode& code, cudaStream_t stream,
           std::size_t reference_reads = default_reference_reads, bool allows_spread = false);

  /// Whether outputs are compared within such a spread.
  [[nodiscard]] bool has_spread() const { return has_spread_; }

  /// Restores the inputs, poisons the outputs and runs `work`. Every output must then match the
  /// serial run's, and everything else must be unchanged. It does this twice, as the timer does:
  /// freely, and behind a gate, where the tasks overlap far more and a missing edge would show.
  void verify(const Enqueue& work) const;

  /// The two ends of `verify`, for work that is not simply queued on the verifier's stream. Both
  /// wait for that stream; work on any other must have ended before `check_outputs`.
  void reset() const;
  void check_outputs() const { compare("serial", ""); }

  /// The device memory that a verifier takes.
  static std::size_t scratch_bytes(const Mix& mix);

 private:
  void check_against_references(const std::vector<Enqueue>& tasks, std::size_t reads) const;
  void run_first(const std::vector<Enqueue>& tasks, std::size_t count) const;
  void check_strays(const std::vector<Enqueue>& tasks) const;
  void check_expectations() const;
  void check_written() const;
  [[nodiscard]] std::string mismatch(const Region& region, const Difference& difference,
                                     std::string_view source) const;
  [[nodiscard]] Segment as_numbers(Segment segment, const Range& range) const;
  void keep_outputs();
  void widen(Segment& segment, std::size_t region) const;
  void allow_spread(const std::vector<Enqueue>& tasks);
  void compare(std::string_view source, std::string_view advice) const;

  const MixMemory& memory_;
  cudaStream_t stream_;
  std::vector<Region> regions_;
  Gate gate_;
  DeviceMemory outputs_;
  Segments right_answer_;  // One segment per region.
  bool has_spread_ = false;
  std::vector<double> spreads_;  // Of each region.
};

}  // namespace fatkernel
