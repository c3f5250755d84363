// Finds the step that repeats in a program's calls, while the program runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace fatkernel::record {

/// A step is worth recording once it has run twice, and its repeats make up a third of all the
/// calls so far and half as many again as those of the last such step. So a model's whole step
/// takes over from the loop over its layers, and the main loop from a warm-up.
class StepFinder {
 public:
  static constexpr std::size_t most_calls = 30'000;

  struct Loop {
    std::size_t start = 0;  ///< The number of its first call.
    std::size_t period = 0;
  };

  /// Takes the next call. Returns the loop, if the call starts a repeat that is worth recording.
  std::optional<Loop> add(std::uint64_t signature, bool is_launch);

  /// Whether the last call still belongs to the loop that was last returned.
  [[nodiscard]] bool is_in_chosen_loop() const { return chosen_.has_value(); }

 private:
  void search();

  std::vector<std::uint64_t> calls_;
  std::optional<std::size_t> last_launch_;
  std::optional<Loop> best_, chosen_;
  std::size_t chosen_calls_ = 0;
  std::size_t next_search_ = 0;
};

}  // namespace fatkernel::record
