// What --plan and --partition ask of a mix, checked before any work and with no GPU.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "harness/plan/strategy.hpp"
#include "harness/report/plan_json.hpp"

namespace fatkernel::frontend {

inline constexpr const char* saved_strategy = "saved";

/// A plan's file. All its errors are InputErrors that name the file.
class PlanRequest {
 public:
  explicit PlanRequest(const std::filesystem::path& path) : path_(path), saved_(read_plan(path)) {}

  /// The name of the mix that it was made for.
  [[nodiscard]] const std::string& mix() const { return saved_.mix; }
  [[nodiscard]] const Plan& plan() const { return saved_.plan; }

  /// Throws unless it was made for a mix like this one, and keeps its order.
  void require_fit(const std::string& name, const Mix& mix) const;
  /// `saved_strategy`, which offers the plan, or throws if that exceeds the problem's limits.
  [[nodiscard]] Strategy strategy() const;

 private:
  std::filesystem::path path_;
  SavedPlan saved_;
};

/// What a partition may name.
struct PartitionNames {
  std::set<std::string> kernels;
  std::set<std::string> tasks;

  void add(const Mix& mix);
  /// Throws InputError if a request names anything else. There must be a task.
  void require_known(std::span<const PartitionRequest> requests) const;
};

}  // namespace fatkernel::frontend
