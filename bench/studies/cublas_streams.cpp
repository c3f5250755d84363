// Can cuBLAS run beside my own kernel? An SGEMM, and a bias add of about its length that needs
// nothing of it. The executor gives each call its stream, and cublas.cpp hands that to the handle.
#include <functional>

#include <fmt/core.h>

#include "bench/cublas.hpp"
#include "bench/study.hpp"
#include "harness/measure/overlap.hpp"

namespace fatkernel::bench {
namespace {

constexpr TaskId sgemm = 0;
constexpr TaskId bias_add = 1;

void add_pair(MixBuilder& builder, int size) {
  builder.sgemm(Tile::large, size);  // For its buffers and its reference.
  builder.mix.tasks.back().work = cublas_sgemm({size, size, size});
  builder.bias_add(std::size_t{16} * size * size);
}

Strategy two_lanes(const char* name, TaskId first, TaskId second, bool as_graph) {
  return one_plan(name, [=](const Problem&) {
    return Plan{first == sgemm ? "cuBLAS first" : "the bias add first",
                {{.tasks = {first}, .lane = 0}, {.tasks = {second}, .lane = 1}},
                as_graph};
  });
}

}  // namespace

std::vector<Experiment> cublas_streams_study() {
  std::vector<Experiment> study;
  for (int size = 64; size <= 4096; size *= 2) {
    study.push_back(study_point(
        "cublas_streams", "sgemm_and_bias", fmt::format("size={}", size),
        [=](MixBuilder& builder) { add_pair(builder, size); },
        {{baseline_strategy, plan_serial},
         two_lanes("two_streams", sgemm, bias_add, false),
         two_lanes("two_streams_bias_first", bias_add, sgemm, false),
         two_lanes("graph", sgemm, bias_add, true)},
        std::bind_front(add_overlap, "cublas_us")));
    study.back().adjust = sample_longer;
  }
  return study;
}

}  // namespace fatkernel::bench
