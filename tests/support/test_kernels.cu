#include <cstddef>
#include <span>
#include <string>

#include "bench/compile_bodies.cuh"
#include "tests/support/test_kernels.hpp"

namespace fatkernel::test {

constexpr unsigned blocks = 4;
constexpr unsigned stayers = 40;

struct Quirky {
  static constexpr const char* name = "quirky";
  static constexpr bool returns_before_barrier = true;
  struct Shared {
    float values[stayers];
  };

  float* out;
  Quirk quirk;

  __device__ void operator()(const Context& context, Shared& shared) const {
    const unsigned thread = context.thread_idx.x;
    if (quirk == Quirk::early_return) {
      if (thread >= stayers) return;
      shared.values[thread] = static_cast<float>(thread);
      __syncthreads();
      out[(context.block_idx.x * stayers) + thread] = shared.values[stayers - 1 - thread];
      return;
    }
    const std::size_t index = (context.block_idx.x * context.block_dim.x) + thread;
    const std::size_t value =
        quirk == Quirk::nondeterministic ? global_time_ns() % (1 << 24) : index;
    out[quirk == Quirk::fault ? index + (std::size_t{1} << 44) : index] = static_cast<float>(value);
  }
};

struct CachedCopy {
  static constexpr const char* name = "cached_copy";
  static constexpr bool uses_read_only_cache = true;

  const float* in;
  float* out;

  __device__ void operator()(const Context& context) const {
    out[context.thread_idx.x] = __ldg(in + context.thread_idx.x);
  }
};

const DeviceCode& quirky_code() {
  static bench::WorkloadCode code(
      bench::list_kernels<Quirky, CachedCopy>(),
      {bench::compile_group<Quirky>(), bench::compile_group<CachedCopy>()});
  return code.on_current_device();
}

void add_quirky_task(Mix& mix, Quirk quirk) {
  const bool early = quirk == Quirk::early_return;
  const std::string name = "quirky[" + std::to_string(mix.tasks.size()) + "]";
  mix.buffers.push_back({name + ".out", std::size_t{blocks} * (early ? stayers : 256)});
  Operand out{{mix.buffers.size() - 1, 0, mix.buffers.back().size}, Access::write};
  if (quirk != Quirk::nondeterministic) {
    out.reference = [early](const ReadOperand& /*read*/, std::size_t i) {
      return Expected{static_cast<double>(early ? stayers - 1 - (i % stayers) : i), 0};
    };
  }
  const Quirky body{nullptr, quirk};
  const auto bytes = std::as_bytes(std::span(&body, 1));
  const KernelLaunch launch{
      Quirky::name,           {blocks}, {early ? 96U : 256U}, 0, {bytes.begin(), bytes.end()},
      {offsetof(Quirky, out)}};
  mix.tasks.push_back({name, launch, {out}});
}

}  // namespace fatkernel::test
