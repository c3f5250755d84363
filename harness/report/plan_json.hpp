// A plan as a file. docs/files.md describes it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "harness/model/mix.hpp"
#include "harness/model/plan.hpp"

namespace fatkernel {

struct SavedPlan {
  std::string mix;
  std::size_t tasks = 0;
  std::string fingerprint;  ///< Of the mix's kernels, shapes, ranges and stated edges.
  Plan plan;
  /// For a graph, the version of the analysis that found its edges and fusable kernels.
  int graph_analysis = 1;

  /// Throws InputError unless it was made for a mix like this one. Whether its steps are sound on
  /// a device is for `check_plan` to say.
  void require_fit(const std::string& name, const Mix& other) const;
};

SavedPlan describe_plan(const std::string& name, const Mix& mix, const Plan& plan);

/// `device` and `candidates` are there for people, and are not read back.
std::string format_plan(const SavedPlan& saved, const std::string& device,
                        std::span<const Candidate> candidates);

/// Throws InputError, naming the file and the place, if it is malformed or of a newer format.
SavedPlan read_plan(const std::filesystem::path& path);

}  // namespace fatkernel
