#pragma once

#include <cstdint>
#include <memory>

#include "tests/api/graphs.hpp"
#include "tests/api/memory.hpp"

struct cublasContext;

namespace fatkernel::test {

enum class Variety : std::uint8_t { every_kind, some_kinds };

/// A seeded graph of small kernels and a few nodes of other kinds, captured on 1 + seed % 6
/// streams. It has no race, and each replay goes on from the last, so one misordered replay shows
/// at the end.
struct RandomProgram {
  RandomProgram(unsigned seed, Variety variety, Memory& memory);

  std::shared_ptr<cublasContext> cublas;
  HostWork host_work;
  Graph graph;
};

}  // namespace fatkernel::test
