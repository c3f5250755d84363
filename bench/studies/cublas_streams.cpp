// Can cuBLAS run beside my own kernel? An SGEMM, and a bias add of 16 times its elements that
// needs nothing of it. The executor gives each call its stream, and cublas.cpp hands that to the
// handle.
#include <optional>

#include <fmt/core.h>

#include "bench/cublas.hpp"
#include "bench/study.hpp"

namespace fatkernel::bench {
namespace {

constexpr TaskId sgemm_id = 0;
constexpr TaskId bias_add_id = 1;

void add_pair(MixBuilder& builder, int size) {
  builder.sgemm(Tile::large, size);  // For its buffers and its reference.
  builder.mix.tasks.back().work = cublas_sgemm({size, size, size});
  builder.bias_add(std::size_t{16} * size * size);
}

Strategy cublas_first(const char* name, bool as_graph) {
  return one_plan(name, [=](const Problem&) {
    return Plan{
        "cuBLAS first", {{.tasks = {sgemm_id}}, {.tasks = {bias_add_id}, .lane = 1}}, as_graph};
  });
}

/// The bias add uses no shared memory, so an SM that runs it may have too little set aside for a
/// block of cuBLAS's. A carve-out on the bias add tests whether that is what keeps them apart.
Strategy bias_first(const char* name, std::optional<std::uint8_t> carve_out_pct) {
  return one_plan(name, [=](const Problem&) {
    return Plan{carve_out_pct ? "the bias add first, with a carve-out" : "the bias add first",
                {{.tasks = {bias_add_id}, .carve_out_pct = carve_out_pct},
                 {.tasks = {sgemm_id}, .lane = 1}}};
  });
}

void configure_cublas_streams(StudySettings& settings) {
  settings.baselines_of = own_plan;
  settings.stopping.max_seconds *= 2;
}

}  // namespace

std::vector<Experiment> cublas_streams_study() {
  std::vector<Experiment> study;
  for (int size = 64; size <= 4096; size *= 2) {
    study.push_back(study_point(
        "cublas_streams", "sgemm_and_bias", fmt::format("size={}", size),
        [=](MixBuilder& builder, const DeviceSpec&) { add_pair(builder, size); },
        {{baseline_strategy, plan_serial},
         cublas_first("two_streams", false),
         bias_first("bias_first", std::nullopt),
         bias_first("bias_first_carved", 100),
         cublas_first("graph", true)},
        configure_cublas_streams));
  }
  return study;
}

}  // namespace fatkernel::bench
