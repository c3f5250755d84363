// The one engine that turns what tasks touch into the edges between them.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "harness/model/dependencies.hpp"

namespace fatkernel {

struct Touch {
  Range range{};  ///< For a graph, buffer 0 stands for the address space.
  bool writes = false;
};

/// What a task reads and writes.
struct Accesses {
  std::vector<Touch> touches{};
  /// It may touch anything else too, so it keeps its order with every other task.
  bool is_unbounded = false;
  /// Its writes may be taken for a sign that all earlier work has ended, so it waits for all that.
  bool waits_for_all = false;
  /// The same, except that it does not wait for other such tasks.
  bool waits_for_unlike = false;
};

struct EdgeProblem {
  std::size_t tasks = 0;
  std::size_t buffers = 0;
  std::function<Accesses(TaskId)> accesses_of{};
  /// The order that the tasks were given in, and null for one after another. Under a given order,
  /// memory grows with the square of the tasks, and edges that others imply are left out.
  const Dependencies* given = nullptr;
  /// Each of n tasks may read what n others wrote, so the overlaps can outgrow any memory.
  std::size_t most_overlaps = 0;
};

/// Edges that keep two tasks in order wherever they were given in order, directly or not, and one
/// writes what the other touches. Past `most_overlaps`, the result ends before the task at fault.
Dependencies find_edges(const EdgeProblem& problem);

}  // namespace fatkernel
