#include <cmath>
#include <cstddef>
#include <utility>

#include "bench/make_task.cuh"
#include "bench/robot_tasks.hpp"
#include "harness/model/errors.hpp"
#include "kernels/workloads/dense.cuh"
#include "kernels/workloads/downsample.cuh"
#include "kernels/workloads/frame_difference.cuh"
#include "kernels/workloads/gradient.cuh"
#include "kernels/workloads/grid_pool.cuh"
#include "kernels/workloads/log_mel.cuh"
#include "kernels/workloads/spectrum.cuh"

namespace fatkernel::bench {
namespace {

using namespace workloads;

static_assert(spectrum_bins == Spectrum::bins);

void require_fit(const std::string& name, bool fits) {
  if (!fits) throw InputError("task " + name + ": its ranges do not fit its shape");
}

/// The reference of a body that has one input.
template <class B>
auto reference_of(const B& body) {
  return [body](const ReadOperand& read, std::size_t index) {
    return body.reference(reader(read, 0), index);
  };
}

}  // namespace

Task downsample_task(std::string name, ImageShape shape, Range in, Range out) {
  require_fit(name, in.size == shape.pixels() && out.size == shape.reduced(2).pixels());
  const Downsample body{nullptr, nullptr, {shape.width, shape.height}};
  return make_task(std::move(name), body, ceil_div(out.size, block_threads),
                   Downsample::flops_per_pixel * out.size,
                   {input(offsetof(Downsample, in), in),
                    output(offsetof(Downsample, out), out, Access::write, 25, reference_of(body))});
}

Task gradient_task(std::string name, ImageShape shape, Range in, Range out) {
  require_fit(name, in.size == shape.pixels() && out.size == in.size);
  const Gradient body{nullptr, nullptr, {shape.width, shape.height}};
  return make_task(std::move(name), body, ceil_div(out.size, block_threads),
                   Gradient::flops_per_pixel * out.size,
                   {input(offsetof(Gradient, in), in),
                    output(offsetof(Gradient, out), out, Access::write, 9, reference_of(body))});
}

Task frame_difference_task(std::string name, Range current, Range previous, Range out) {
  require_fit(name, current.size == out.size && previous.size == out.size);
  const auto reference = [](const ReadOperand& read, std::size_t i) {
    return FrameDifference::reference(read(0, i), read(1, i));
  };
  return make_task(std::move(name), FrameDifference{nullptr, nullptr, nullptr, out.size},
                   ceil_div(out.size, FrameDifference::block_elements), 1.0 * out.size,
                   {input(offsetof(FrameDifference, current), current),
                    input(offsetof(FrameDifference, previous), previous),
                    output(offsetof(FrameDifference, out), out, Access::write, 2, reference)});
}

Task grid_pool_task(std::string name, ImageShape shape, int side, Range in, Range out) {
  require_fit(name, side > 0 && side <= GridPool::max_side && in.size == shape.pixels() &&
                        out.size == shape.reduced(side).pixels());
  const GridPool body{nullptr, nullptr, {shape.width, shape.height}, side};
  return make_task(std::move(name), body, ceil_div(out.size, block_warps), 1.0 * in.size,
                   {input(offsetof(GridPool, in), in),
                    output(offsetof(GridPool, out), out, Access::write,
                           static_cast<std::size_t>(side) * side, reference_of(body))});
}

Task spectrum_task(std::string name, Windows windows, Range samples, Range power) {
  require_fit(name, windows.length > 0 && windows.length <= Spectrum::points &&
                        samples.size == windows.samples() &&
                        power.size == windows.count * spectrum_bins);
  const Spectrum body{nullptr, nullptr, windows.length, windows.hop};
  return make_task(std::move(name), body, windows.count,
                   (windows.length + Spectrum::flops_per_spectrum) * windows.count,
                   {input(offsetof(Spectrum, samples), samples),
                    output(offsetof(Spectrum, power), power, Access::write, windows.length,
                           reference_of(body))});
}

Task log_mel_task(std::string name, double sample_rate_hz, int bands, Range power, Range out) {
  const std::size_t spectra = power.size / spectrum_bins;
  require_fit(name, bands > 0 && power.size % spectrum_bins == 0 && out.size == spectra * bands);
  constexpr double corner_hz = 700;  // The mel scale is linear below it and logarithmic above.
  const double top_hz = sample_rate_hz / 2;
  const LogMel body{
      .power = nullptr,
      .out = nullptr,
      .spectra = static_cast<int>(spectra),
      .bins = spectrum_bins,
      .bands = bands,
      .corner_bins = static_cast<float>(corner_hz / top_hz * (spectrum_bins - 1)),
      .octaves_per_edge = static_cast<float>(std::log2(1 + (top_hz / corner_hz)) / (bands + 1))};
  // A bin goes to two bands, whose weights add up to 1: a product, a difference and two sums.
  return make_task(std::move(name), body, ceil_div(out.size, block_warps), 4.0 * power.size,
                   {input(offsetof(LogMel, power), power),
                    output(offsetof(LogMel, out), out, Access::write,
                           ceil_div(2 * spectrum_bins, bands), reference_of(body))});
}

Task dense_task(std::string name, Activation activation, Range in, Range weights, Range bias,
                Range out) {
  require_fit(name, in.size > 0 && weights.size == in.size * out.size && bias.size == out.size);
  const Dense body{.in = nullptr,
                   .weights = nullptr,
                   .bias = nullptr,
                   .out = nullptr,
                   .inputs = static_cast<int>(in.size),
                   .outputs = static_cast<int>(out.size),
                   .scale = 1 / std::sqrt(static_cast<float>(in.size)),
                   .negative_slope = activation == Activation::leaky_relu ? 0.1F : 1.0F};
  const auto reference = [body](const ReadOperand& read, std::size_t row) {
    return body.reference(reader(read, 0), reader(read, 1), read(2, row), row);
  };
  return make_task(
      std::move(name), body, ceil_div(out.size, block_warps), 2.0 * weights.size,
      {input(offsetof(Dense, in), in), input(offsetof(Dense, weights), weights),
       input(offsetof(Dense, bias), bias),
       output(offsetof(Dense, out), out, Access::write, (2 * in.size) + 1, reference)});
}

}  // namespace fatkernel::bench
