#include "bench/random_mix.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace fatkernel::bench {
namespace {

/// The standard's distributions differ between libraries, and its engines do not.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  double share() { return static_cast<double>(engine_()) / 0x1p32; }
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  double log_uniform(double low, double high) { return low * std::pow(high / low, share()); }

 private:
  std::mt19937 engine_;
};

}  // namespace

std::size_t random_task_count(unsigned seed) {
  return static_cast<std::size_t>(Dice(~seed).log_uniform(2, 201));
}

void add_random_mix(MixBuilder& builder, unsigned seed, std::size_t tasks) {
  Dice dice(seed);
  const double typical_size = dice.log_uniform(4096, 1 << 19);
  const double edge_share = dice.below(3) == 0 ? 0 : dice.share();
  const std::size_t reach = 1 + dice.below(32);  // How far back an edge may lead.
  std::vector<Range> vectors;                    // Outputs that a later task may read.
  for (TaskId id = 0; id < tasks; ++id) {
    const double size = typical_size * dice.log_uniform(0.125, 8);
    const auto elements = static_cast<std::size_t>(size);
    const std::size_t kind = dice.below(8);
    const bool waits = id > 0 && dice.share() < edge_share;
    const bool reads_earlier = waits && kind < 4 && !vectors.empty();
    if (reads_earlier) {
      const Range in = vectors[vectors.size() - 1 - dice.below(std::min(reach, vectors.size()))];
      vectors.push_back(kind < 2 ? builder.bias_add(in) : builder.triad(in));
    } else if (kind < 4) {
      vectors.push_back(kind < 2 ? builder.bias_add(elements) : builder.triad(elements));
    } else if (kind == 4) {
      builder.saxpy(elements);
    } else if (kind == 5) {
      builder.dot(elements);
    } else {
      const int side = 16 * static_cast<int>(std::ceil(std::sqrt(size) / 48));
      builder.sgemm(kind == 7 && side >= 128 ? Tile::large : Tile::small, side);
    }
    if (waits && (!reads_earlier || dice.below(4) == 0)) {
      builder.mix.tasks.back().after = {id - 1 - dice.below(std::min(reach, id))};
    }
  }
}

}  // namespace fatkernel::bench
