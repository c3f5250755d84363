#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "tests/api/graphs.hpp"
#include "tests/api/memory.hpp"

namespace fatkernel::test {

/// `regions` has only slices, halos and chains, which are longer and wider than in the others. The
/// seed modulo 7 picks one of the five shapes, or else all of them.
enum class Variety : std::uint8_t { every_kind, some_kinds, regions };
/// Nodes that only `optimize` works around, and one that only `optimize_in_place` does.
enum class Extra : std::uint8_t { none, allocations, loop };

/// A seeded graph of small kernels and a few nodes of other kinds, captured on 1 + seed % 6
/// streams. It has no race, and each replay goes on from the last, so one misordered replay shows
/// at the end.
class RandomProgram {
 public:
  RandomProgram(unsigned seed, Variety variety, Memory& memory, Extra extra = Extra::none);

  /// Replaces the graph by one of the same shape. Each version has pointers and scalars of its own,
  /// except in the declared nodes. The first graph is version 0.
  void recapture(unsigned version);

  HostWork host_work;
  Graph graph;
  std::vector<Declaration> declarations;  ///< Of all the graph's nodes that have no PTX.
  cudaGraph_t loop_body = nullptr;

 private:
  std::function<Graph(unsigned)> generate_;
};

}  // namespace fatkernel::test
