#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "bench/experiment.hpp"
#include "bench/options.hpp"
#include "harness/measure/comparison.hpp"
#include "harness/store/files.hpp"

namespace fatkernel::bench {

/// Measures each experiment when one of its benchmarks first asks, and keeps what it found. An
/// experiment's strategies are measured together, since their samples are taken in turns.
class Runner {
 public:
  /// Told of each experiment as it starts, and of how many have been run before it.
  using Progress = std::function<void(const Experiment& experiment, std::size_t done)>;

  Runner(DeviceSpec device, Options options, Progress progress)
      : device_(std::move(device)), options_(std::move(options)), progress_(std::move(progress)) {}

  const Measurement& measurement(const Experiment& experiment, const std::string& strategy,
                                 Cache cache);

  /// The rows so far, with what their studies conclude from them.
  [[nodiscard]] Tables tables() const;
  /// The traces and plans of the mixes, and the timelines that studies store.
  [[nodiscard]] const std::vector<File>& attached() const { return attached_; }

 private:
  std::vector<Measurement> run(const Experiment& experiment);
  void store_timeline(const Experiment& experiment, const Measurement& measurement);

  DeviceSpec device_;
  Options options_;
  Progress progress_;
  std::map<const Experiment*, std::vector<Measurement>> measured_;
  Tables tables_;

  std::vector<File> attached_;
};

}  // namespace fatkernel::bench
