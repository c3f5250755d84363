#include "tests/support/random_mix.hpp"

#include <algorithm>
#include <random>
#include <string>

#include "bench/mix_builder.hpp"

namespace fatkernel::test {

Mix random_mix(unsigned seed, std::size_t tasks) {
  constexpr std::size_t buffer_size = 20000;
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  bench::MixBuilder builder;
  std::vector<BufferId> buffers(3 + below(12));
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    buffers[i] = builder.input("buffer" + std::to_string(i), buffer_size).buffer;
  }
  Mix& mix = builder.mix;
  for (TaskId id = 0; id < tasks; ++id) {
    std::ranges::shuffle(buffers, random);  // A task's own operands are in different buffers.
    const auto range = [&](std::size_t operand, std::size_t size) {
      return Range{buffers[operand], below(buffer_size - size), size};
    };
    const std::string name = "task" + std::to_string(id);
    const std::size_t size = 1 + below(9000);
    const std::size_t kind = below(4);
    if (kind == 3) {
      const std::size_t side = 1 + below(70);
      const std::size_t k = 1 + below(3);  // Short sums keep the values finite.
      const bench::Tile tile = below(2) == 0 ? bench::Tile::small : bench::Tile::large;
      const Range a = range(0, side * k);
      const Range b = range(1, k * side);
      const int n = static_cast<int>(side);
      mix.tasks.push_back(
          bench::sgemm_task(name, tile, {n, n, static_cast<int>(k)}, a, b, range(2, side * side)));
    } else {
      const Range a = range(0, size);
      const Range b = range(1, size);
      const Range c = range(2, size);
      if (kind == 0) mix.tasks.push_back(bench::bias_add_task(name, a, b, c));
      if (kind == 1) mix.tasks.push_back(bench::triad_task(name, a, b, c));
      if (kind == 2) mix.tasks.push_back(bench::saxpy_task(name, a, b));
    }
    if (id > 0 && below(8) == 0) mix.tasks.back().after = {below(id)};
  }
  return mix;
}

bool conflict(const Mix& mix, TaskId earlier, TaskId later) {
  for (const Operand& a : mix.tasks[earlier].operands) {
    for (const Operand& b : mix.tasks[later].operands) {
      const bool overlap = a.range.buffer == b.range.buffer && a.range.offset < b.range.end() &&
                           b.range.offset < a.range.end();
      if (overlap && (a.writes() || b.writes())) return true;
    }
  }
  return std::ranges::count(mix.tasks[later].after, earlier) > 0;
}

}  // namespace fatkernel::test
