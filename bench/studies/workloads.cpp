// Are the workloads good kernels? A comparison of strategies over slow kernels would mislead, so
// this times the SGEMM beside cuBLAS and the triad against the memory's bandwidth.

#include <utility>

#include <fmt/core.h>

#include "bench/cublas.hpp"
#include "bench/study.hpp"

namespace fatkernel::bench {
namespace {

/// One task alone, with `amount` per second, in trillions, as the column `rate`.
Experiment rated(const char* variant, const std::string& name, const char* rate, double amount,
                 BuildMix build) {
  Experiment experiment =
      study_point("workloads", name, "", std::move(build), {{variant, plan_serial}});
  experiment.add_extras = [=](const Times& times, Row& row) {
    row.extras[rate] = amount / times.gpu_us.median / 1e6;
  };
  return experiment;
}

Experiment sgemm(int size, bool with_cublas) {
  return rated(with_cublas ? "cublas" : "built_in", fmt::format("sgemm{}", size), "tflop_per_s",
               2.0 * size * size * size, [=](MixBuilder& builder, const DeviceSpec&) {
                 builder.sgemm(Tile::large, size);
                 if (with_cublas) builder.mix.tasks.back().work = cublas_sgemm({size, size, size});
               });
}

}  // namespace

std::vector<Experiment> workloads_study() {
  constexpr std::size_t triad_size = std::size_t{320} << 20;
  return {sgemm(2048, false), sgemm(2048, true), sgemm(4096, false), sgemm(4096, true),
          rated("built_in", "triad320Mi", "tb_per_s", 3.0 * sizeof(float) * triad_size,
                [](MixBuilder& builder, const DeviceSpec&) { builder.triad(triad_size); })};
}

}  // namespace fatkernel::bench
