#include <cstddef>
#include <utility>

#include "bench/make_task.cuh"
#include "bench/tasks.hpp"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/dot.cuh"
#include "kernels/workloads/saxpy.cuh"
#include "kernels/workloads/sgemm.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/triad.cuh"

namespace fatkernel::bench {
namespace {

using namespace workloads;

constexpr float scale = 1.5F;

template <class Gemm>
Task gemm_task(std::string name, GemmShape shape, Range a, Range b, Range c) {
  const auto reference = [shape](const ReadOperand& read, std::size_t index) {
    return Gemm::reference(reader(read, 0), reader(read, 1), shape.n, shape.k, index);
  };
  return make_task(
      std::move(name), Gemm{nullptr, nullptr, nullptr, shape.m, shape.n, shape.k},
      Gemm::blocks(shape.m, shape.n), 2.0 * shape.m * shape.n * shape.k,
      {input(offsetof(Gemm, a), a), input(offsetof(Gemm, b), b),
       output(offsetof(Gemm, c), c, Access::write, std::size_t{2} * shape.k, reference)});
}

}  // namespace

Task bias_add_task(std::string name, Range in, Range bias, Range out) {
  const auto reference = [](const ReadOperand& read, std::size_t i) {
    return BiasAdd::reference(read(0, i), read(1, i));
  };
  return make_task(std::move(name), BiasAdd{nullptr, nullptr, nullptr, out.size},
                   ceil_div(out.size, BiasAdd::block_elements),
                   BiasAdd::flops_per_element * out.size,
                   {input(offsetof(BiasAdd, in), in), input(offsetof(BiasAdd, bias), bias),
                    output(offsetof(BiasAdd, out), out, Access::write, 2, reference)});
}

Task triad_task(std::string name, Range a, Range b, Range c) {
  const auto reference = [](const ReadOperand& read, std::size_t i) {
    return Triad::reference(read(0, i), read(1, i), scale);
  };
  return make_task(std::move(name), Triad{nullptr, nullptr, nullptr, c.size, scale},
                   ceil_div(c.size, Triad::block_elements), 2.0 * c.size,
                   {input(offsetof(Triad, a), a), input(offsetof(Triad, b), b),
                    output(offsetof(Triad, c), c, Access::write, 2, reference)});
}

Task saxpy_task(std::string name, Range x, Range y) {
  const auto reference = [](const ReadOperand& read, std::size_t i) {
    return Saxpy::reference(read(0, i), read(1, i), scale);
  };
  return make_task(std::move(name), Saxpy{nullptr, nullptr, y.size, scale},
                   ceil_div(y.size, Saxpy::block_elements), 2.0 * y.size,
                   {input(offsetof(Saxpy, x), x),
                    output(offsetof(Saxpy, y), y, Access::read_write, 2, reference)});
}

Task dot_task(std::string name, Range a, Range b, Range total) {
  const auto reference = [size = a.size](const ReadOperand& read, std::size_t /*index*/) {
    return Dot::reference(reader(read, 0), reader(read, 1), read(2, 0), size);
  };
  return make_task(
      std::move(name), Dot{nullptr, nullptr, nullptr, a.size},
      ceil_div(a.size, Dot::block_elements), 2.0 * a.size,
      {input(offsetof(Dot, a), a), input(offsetof(Dot, b), b),
       output(offsetof(Dot, total), total, Access::read_write, 2 * a.size, reference)});
}

Task sgemm_task(std::string name, Tile tile, GemmShape shape, Range a, Range b, Range c) {
  return tile == Tile::small ? gemm_task<SmallSgemm>(std::move(name), shape, a, b, c)
                             : gemm_task<LargeSgemm>(std::move(name), shape, a, b, c);
}

Task spin_task(std::string name, std::chrono::nanoseconds duration, std::size_t shared_bytes,
               Range done) {
  const auto reference = [](const ReadOperand& /*read*/, std::size_t block) {
    return Spin::reference(block);
  };
  Task task =
      make_task(std::move(name), Spin{nullptr, static_cast<std::uint64_t>(duration.count())},
                done.size, 0, {output(offsetof(Spin, done), done, Access::write, 1, reference)});
  std::get<KernelLaunch>(task.work).dynamic_shared_bytes = shared_bytes;
  task.demand.reset();  // Bytes and arithmetic say nothing of how long a spin takes.
  return task;
}

}  // namespace fatkernel::bench
