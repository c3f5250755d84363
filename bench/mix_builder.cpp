#include "bench/mix_builder.hpp"

#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "harness/model/copies.hpp"

namespace fatkernel::bench {

Range MixBuilder::input(const std::string& name, std::size_t size, Space space) {
  return add_buffer({.name = name, .size = size, .init = {Init::Kind::random}, .space = space});
}

Range MixBuilder::output(const std::string& name, std::size_t size, Space space) {
  return add_buffer({.name = name, .size = size, .space = space});
}

Range MixBuilder::copy(Range from, Range to) { return add(copy_task(next_name("copy"), from, to)); }

Range MixBuilder::bias_add(std::size_t size) {
  return bias_add(input(next_name("bias_add") + ".in", size));
}

Range MixBuilder::bias_add(Range in) {
  return bias_add(in, input(next_name("bias_add") + ".bias", in.size));
}

Range MixBuilder::bias_add(Range in, Range bias) {
  const std::string name = next_name("bias_add");
  return add(bias_add_task(name, in, bias, add_buffer({name + ".out", in.size})));
}

Range MixBuilder::triad(std::size_t size) { return triad(input(next_name("triad") + ".a", size)); }

Range MixBuilder::triad(Range a) {
  const std::string name = next_name("triad");
  const Range b = input(name + ".b", a.size);
  return add(triad_task(name, a, b, add_buffer({name + ".c", a.size})));
}

Range MixBuilder::saxpy(std::size_t size) {
  const std::string name = next_name("saxpy");
  const Range x = input(name + ".x", size);
  return add(saxpy_task(name, x, input(name + ".y", size)));
}

Range MixBuilder::dot(std::size_t size) {
  const std::string name = next_name("dot");
  const Range a = input(name + ".a", size);
  const Range b = input(name + ".b", size);
  // The order of the blocks' additions varies. Partial sums wander about as far as sqrt(size).
  const Tolerance tolerance{.atol = 1e-5 * std::sqrt(static_cast<double>(size))};
  return add(
      dot_task(name, a, b, add_buffer({name + ".total", 1, {Init::Kind::constant, 0}, tolerance})));
}

Range MixBuilder::sgemm(Tile tile, GemmShape shape) {
  const std::string name = next_name("sgemm");
  const Range a = input(name + ".a", static_cast<std::size_t>(shape.m) * shape.k);
  const Range b = input(name + ".b", static_cast<std::size_t>(shape.k) * shape.n);
  const Range c = add_buffer({name + ".c", static_cast<std::size_t>(shape.m) * shape.n});
  return add(sgemm_task(name, tile, shape, a, b, c));
}

Range MixBuilder::spin(std::size_t blocks, std::chrono::nanoseconds duration,
                       std::size_t shared_bytes) {
  const std::string name = next_name("spin");
  return add(spin_task(name, duration, shared_bytes, add_buffer({name + ".done", blocks})));
}

Range MixBuilder::add_buffer(Buffer buffer) {
  mix.buffers.push_back(std::move(buffer));
  return {mix.buffers.size() - 1, 0, mix.buffers.back().size};
}

Range MixBuilder::add(Task task) {
  return mix.tasks.emplace_back(std::move(task)).operands.back().range;
}

std::string MixBuilder::next_name(const char* kind) const {
  return fmt::format("{}[{}]", kind, mix.tasks.size());
}

}  // namespace fatkernel::bench
