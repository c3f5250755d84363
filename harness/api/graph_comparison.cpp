#include "harness/api/graph_comparison.hpp"

#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "harness/api/wait_guard.hpp"
#include "harness/plan/graph/graph_plans.hpp"
#include "harness/runtime/device.hpp"
#include "harness/runtime/graph_nodes.hpp"

namespace fatkernel {
namespace {

/// A mix whose buffers start from what they hold now, and hold that again when it goes.
class SavedMix {
 public:
  explicit SavedMix(Mix mix) : mix_(std::move(mix)) {
    check(cudaDeviceSynchronize(), "waiting for the work before the graph");
    for (Buffer& buffer : mix_.buffers) {
      if (buffer.size == 0 || buffer.is_temporary) continue;
      auto bytes = std::make_shared<std::vector<std::byte>>(buffer.bytes());
      check(cudaMemcpy(bytes->data(), buffer.borrowed, bytes->size(), cudaMemcpyDefault),
            "saving " + buffer.name);
      buffer.init = {.kind = Init::Kind::data, .data = std::move(bytes)};
    }
  }
  ~SavedMix() {
    if (!restored_) std::ignore = copy_back();
  }
  SavedMix(const SavedMix&) = delete;
  SavedMix& operator=(const SavedMix&) = delete;

  [[nodiscard]] const Mix& mix() const { return mix_; }

  void restore() {
    restored_ = true;
    check(copy_back(), "restoring the buffers");
  }

 private:
  [[nodiscard]] cudaError_t copy_back() const {
    cudaError_t code = cudaDeviceSynchronize();
    for (const Buffer& buffer : mix_.buffers) {
      if (code != cudaSuccess || !buffer.init.data) continue;
      code =
          cudaMemcpy(buffer.borrowed, buffer.init.data->data(), buffer.bytes(), cudaMemcpyDefault);
    }
    // An upload from pageable memory may still be on its way.
    return code != cudaSuccess ? code : cudaDeviceSynchronize();
  }

  Mix mix_;
  bool restored_ = false;
};

}  // namespace

std::unique_lock<std::mutex> take_turn_to_measure() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

GraphComparison compare_with_original(const std::string& name, const ImportedGraph& imported,
                                      std::vector<Strategy> rivals, Settings settings) {
  Mix mix = with_all_outputs(imported.graph);
  const auto as_given = [&](const Problem&) { return std::vector{plan_as_given(imported.graph)}; };
  rivals.insert(rivals.begin(), {original_strategy, as_given});
  if (imported.original) settings.ready_made[original_strategy] = {replay(imported.original)};

  cudaGetLastError();  // An old error of the program's would be blamed on the first launch here.
  SavedMix saved(std::move(mix));
  GraphComparison comparison{measure_current_device(), {}};
  WaitGuard guard(saved.mix(), imported);
  if (guard.is_needed()) {
    comparison.why_not_measured = guard.why_not_serial();
    settings.veto = std::bind_front(&WaitGuard::veto, &guard);
  }
  if (comparison.why_not_measured.empty()) {
    comparison.measurements =
        compare(name, saved.mix(), rivals, imported.code, comparison.device, settings);
  }
  saved.restore();
  if (comparison.measurements.empty()) return comparison;

  const Row original = comparison.measurements.front().row;
  for (Measurement& measurement : comparison.measurements) {
    measurement.row.floor_us.reset();  // The tasks' demands are estimates, and no lower bounds.
    if (original.status != Status::wrong) continue;
    measurement.reject(Status::wrong,
                       "the graph's own runs do not agree, as when it writes memory that is not "
                       "named or sums in a changing order: " +
                           original.note);
  }
  return comparison;
}

}  // namespace fatkernel
