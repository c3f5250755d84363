// The built-in mixes. docs/results.md says what each is for.
#include "bench/experiment.hpp"
#include "bench/robot.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t small_size = 16384;
constexpr std::size_t view_size = std::size_t{688} * 384;  // Sensors by slices.

void trio(MixBuilder& builder) {
  builder.bias_add(view_size);
  builder.sgemm(Tile::large, 512);
  builder.triad(mebi);
}

template <std::size_t tasks>
void swarm(MixBuilder& builder) {
  add_swarm(builder, tasks);
}

void ct200(MixBuilder& builder) {
  constexpr std::size_t views = 200;
  const Range scan = builder.input("scan", views * view_size);
  const Range bias = builder.input("bias", view_size);
  for (std::size_t view = 0; view < views; ++view) {
    builder.bias_add({scan.buffer, view * view_size, view_size}, bias);
  }
}

void skew(MixBuilder& builder) {
  for (int i = 0; i < 63; ++i) builder.bias_add(view_size);
  builder.sgemm(Tile::large, 1024);
}

void regtax(MixBuilder& builder) {
  builder.sgemm(Tile::large, 128);
  builder.bias_add(64 * mebi);
}

template <int tasks>
void pointwise(MixBuilder& builder) {
  for (int pair = 0; pair < tasks / 2; ++pair) {
    builder.bias_add(small_size);
    builder.triad(small_size);
  }
}

void zoo(MixBuilder& builder) {
  pointwise<510>(builder);
  builder.bias_add(16 * mebi);
  builder.sgemm(Tile::large, 256);
}

void complement(MixBuilder& builder) {
  builder.sgemm(Tile::large, 4096);
  builder.triad(320 * mebi);
}

/// The tasks stand level by level, the order in which streams overlap the chains best.
template <std::size_t count>
void chains(MixBuilder& builder) {
  constexpr int depth = 32;
  std::vector<Range> ends;
  ends.reserve(count);
  while (ends.size() < count) ends.push_back(builder.bias_add(small_size));
  for (int level = 1; level < depth; ++level) {
    for (Range& end : ends) end = level % 2 == 0 ? builder.bias_add(end) : builder.triad(end);
  }
}

}  // namespace

void add_swarm(MixBuilder& builder, std::size_t tasks) {
  for (std::size_t task = 0; task < tasks; ++task) {
    if (task % 3 == 0) builder.bias_add(small_size);
    if (task % 3 == 1) builder.triad(small_size);
    if (task % 3 == 2) builder.sgemm(Tile::small, 64);
  }
}

std::vector<Experiment> builtin_mixes() {
  return {mix_experiment("trio", trio),
          mix_experiment("swarm3", swarm<3>),
          mix_experiment("swarm12", swarm<12>),
          mix_experiment("swarm48", swarm<48>),
          mix_experiment("swarm256", swarm<256>),
          mix_experiment("pointwise32", pointwise<32>),
          mix_experiment("ct200", ct200),
          mix_experiment("skew", skew),
          mix_experiment("regtax", regtax),
          mix_experiment("zoo", zoo),
          mix_experiment("complement", complement),
          mix_experiment("chains8", chains<8>),
          mix_experiment("chains32", chains<32>),
          mix_experiment("robot", add_robot)};
}

}  // namespace fatkernel::bench
