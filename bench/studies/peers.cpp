// `auto` beside what else a user might reach for. scripts/inductor_peer.py adds PyTorch's rows.
#include <algorithm>
#include <iterator>
#include <utility>

#include "bench/cublas.hpp"
#include "bench/study.hpp"

namespace fatkernel::bench {
namespace {

std::vector<Plan> plan_stream_or_graph(const Problem& problem) {
  return {plan_serial(problem).front(), plan_graph(problem).front()};
}

/// 24 shapes, as the experts of a small mixture see with uneven batches.
std::vector<GemmShape> small_gemms() {
  std::vector<GemmShape> shapes;
  for (const int m : {32, 64, 128, 256}) {
    for (const int n : {48, 96, 192}) {
      for (const int k : {64, 160}) shapes.push_back({m, n, k});
    }
  }
  return shapes;
}

void add_small_gemms(MixBuilder& builder, const DeviceSpec& /*device*/) {
  for (const GemmShape& shape : small_gemms()) builder.sgemm(Tile::small, shape);
}

/// The same buffers and references, as one task.
void add_grouped_gemm(MixBuilder& builder, const DeviceSpec& device) {
  add_small_gemms(builder, device);
  Task grouped{.name = "grouped", .work = cublas_grouped_sgemm(small_gemms())};
  for (Task& task : builder.mix.tasks) {
    const std::size_t first = grouped.operands.size();
    Operand& c = task.operands.back();
    c.reference = [first, own = c.reference](const ReadOperand& read, std::size_t index) {
      return own([&](std::size_t operand, std::size_t i) { return read(first + operand, i); },
                 index);
    };
    std::ranges::move(task.operands, std::back_inserter(grouped.operands));
  }
  builder.mix.tasks = {grouped};
}

}  // namespace

std::vector<Experiment> peers_study() {
  const Strategy ours = strategies_named({"auto"}).front();
  std::vector<Experiment> study =
      study_of("peers", {"swarm3", "swarm12", "swarm48", "swarm256", "pointwise32"}, {ours});
  std::ranges::move(study_of("peers", {"chains8", "chains32"},
                             {ours, with_early_starts("graph_pdl", plan_graph)}),
                    std::back_inserter(study));
  study.push_back(study_point("peers", "gemms24", "", add_small_gemms, {ours}));
  study.push_back(study_point("peers", "gemms24", "", add_grouped_gemm,
                              {{"cublas_grouped", plan_stream_or_graph}}));
  return study;
}

}  // namespace fatkernel::bench
