#include "bench/random_mix.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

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

Range slice_of(Range whole, std::size_t offset, std::size_t size) {
  return {whole.buffer, whole.offset + offset, size};
}

std::string name_of_next(const MixBuilder& builder, const char* what) {
  return fmt::format("{}[{}]", what, builder.mix.tasks.size());
}

/// A block of bias_add covers a quarter of what one of triad or saxpy does.
void add_elementwise_chain(MixBuilder& builder, Dice& dice, std::size_t size, std::size_t tasks) {
  const bool is_uniform = dice.below(2) == 0;
  const std::size_t usual_kind = dice.below(3);
  Range last = builder.input(name_of_next(builder, "chain"), size);
  for (std::size_t i = 0; i < tasks; ++i) {
    const std::size_t kind = is_uniform ? usual_kind : dice.below(3);
    if (kind < 2) {
      last = kind == 0 ? builder.bias_add(last) : builder.triad(last);
      continue;
    }
    const std::string name = name_of_next(builder, "saxpy");
    last = builder.add(saxpy_task(name, last, builder.input(name + ".y", size)));
  }
}

/// Updates slices of one buffer. Each follows the last, or overlaps it by one element or by half.
void add_slices(MixBuilder& builder, Dice& dice, std::size_t size, std::size_t tasks) {
  const Range x = builder.input(name_of_next(builder, "slices") + ".x", size);
  const Range pool = builder.input(name_of_next(builder, "slices") + ".y", tasks * size);
  const double overlap_share = dice.share();
  std::size_t offset = 0;
  for (std::size_t i = 0; i < tasks; ++i) {
    builder.add(saxpy_task(name_of_next(builder, "saxpy"), x, slice_of(pool, offset, size)));
    offset += size;
    if (dice.share() < overlap_share) offset -= dice.below(2) == 0 ? 1 : size / 2;
  }
}

/// Steps of a 1-D stencil between two buffers, with a task for each strip. A strip reads a little
/// of both its neighbours. bias_add keeps the values small however many steps there are.
void add_stencil(MixBuilder& builder, Dice& dice, std::size_t size, std::size_t tasks) {
  const std::size_t strips = 1 + dice.below(6);
  const std::size_t halo = std::size_t{1} << (2 * dice.below(4));
  const std::size_t cells = (strips * size) + (2 * halo);
  Range from = builder.input(name_of_next(builder, "stencil") + ".even", cells);
  Range to = builder.input(name_of_next(builder, "stencil") + ".odd", cells);
  for (std::size_t i = 0; i < tasks; ++i) {
    const std::size_t first = i % strips * size;
    builder.add(bias_add_task(name_of_next(builder, "bias_add"), slice_of(from, first, size),
                              slice_of(from, first + (2 * halo), size),
                              slice_of(to, first + halo, size)));
    if (i % strips == strips - 1) std::swap(from, to);
  }
}

void add_random_shapes(MixBuilder& builder, unsigned seed, std::size_t tasks) {
  constexpr std::array shapes = {add_elementwise_chain, add_slices, add_stencil};
  constexpr std::size_t max_shape_tasks = 24;
  Dice dice(seed);
  const double typical_size = dice.log_uniform(1024, 1 << 18);
  for (std::size_t left = tasks; left > 0;) {
    const std::size_t count = std::min(left, 2 + dice.below(max_shape_tasks - 1));
    auto size = static_cast<std::size_t>(typical_size * dice.log_uniform(0.25, 4));
    if (dice.below(4) != 0) size -= size % 4;  // Slices are then aligned for vector loads.
    shapes[dice.below(shapes.size())](builder, dice, size, count);
    left -= count;
  }
}

}  // namespace

std::size_t random_task_count(unsigned seed) {
  return static_cast<std::size_t>(Dice(~seed).log_uniform(2, 201));
}

void add_random_mix(MixBuilder& builder, unsigned seed, std::size_t tasks) {
  if (seed % 3 == 0) {
    add_random_shapes(builder, seed, tasks);
    return;
  }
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
