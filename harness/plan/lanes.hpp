// Ways of laying steps out in time. Each takes steps that stand after their dependencies.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "harness/plan/task_analysis.hpp"

namespace fatkernel {

/// Sets each step's `after` to what its lane does not already imply. `order` has the steps' edges.
void link_lanes(std::vector<Step>& steps, const Dependencies& order);

/// A plan of steps whose order and lanes are given, with the edges that `dependencies` needs.
Plan linked_plan(std::string summary, std::vector<Step> steps, const Dependencies& dependencies);

/// Keeps each chain of steps on one lane, deals the chains out in turn, and links the lanes.
void deal_to_lanes(std::vector<Step>& steps, const Dependencies& order, std::size_t max_lanes);

/// Lets each step that waits only for its own lane start early, where that is safe.
void start_early(std::vector<Step>& steps, const TaskAnalysis& analysis);

/// For steps on one lane: as `start_early`, and a step that needs nothing of those still running
/// goes beside them. Unlike branches, this fixes who is placed first, so that long blocks at the
/// front find the GPU empty and get an SM each.
void overlap_on_one_lane(std::vector<Step>& steps, const Dependencies& order,
                         const TaskAnalysis& analysis);

}  // namespace fatkernel
