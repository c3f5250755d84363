#pragma once

#include <algorithm>
#include <cmath>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"
#include "kernels/workloads/warp_dot.cuh"

namespace fatkernel::workloads {

/// log10 of the energy in each of a power spectrum's triangular mel bands. A warp makes one band of
/// one spectrum. It computes the band's edges, since loading them would delay the loads of power.
struct LogMel {
  static constexpr const char* name = "log_mel";
  static constexpr int max_registers = 32;
  static constexpr float least_energy = 1e-10F;  // Silence must have a logarithm too.

  const float* power;
  float* out;
  int spectra, bins, bands;
  /// Edge i lies at bin `corner_bins * (2^(i * octaves_per_edge) - 1)`. Band i rises from edge i to
  /// edge i + 1, and falls to edge i + 2.
  float corner_bins, octaves_per_edge;

  __device__ void operator()(const Context& context) const {
    assume_global(power, out);
    const int index = task_warp(context);
    if (index >= spectra * bands) return;
    const int band = index % bands;
    const float low = edge(band);
    const float peak = edge(band + 1);
    const float high = edge(band + 2);
    const int first = static_cast<int>(low) + 1;
    const int last = min(static_cast<int>(high), bins - 1);
    const float* from = power + (index / bands * bins) + first;
    const auto weight = [&](int i) {
      const auto bin = static_cast<float>(first + i);
      return fminf(__fdividef(bin - low, peak - low), __fdividef(high - bin, high - peak));
    };
    const float energy =
        warp_dot<2>(context, last - first + 1, [&](int i) { return from[i]; }, weight);
    if (context.thread_idx.x % warp_lanes != 0) return;
    out[index] = log10f(energy < least_energy ? least_energy : energy);  // fmaxf would hide a NaN.
  }

  /// `read(i)` reads the power. For sample rates up to 96 kHz, an edge is within 5 epsilon of
  /// itself plus the corner. A weight depends on three such errors, and rounds by less than one.
  template <class Read>
  [[nodiscard]] Reference reference(Read read, int index) const {
    const auto exact_edge = [&](int i) {
      return corner_bins * (std::exp2(static_cast<double>(i) * octaves_per_edge) - 1);
    };
    const double low = exact_edge(index % bands);
    const double peak = exact_edge((index % bands) + 1);
    const double high = exact_edge((index % bands) + 2);
    const double edge_error = 5 * float_epsilon * (high + corner_bins);
    double energy = 0;
    double magnitude = 0;
    for (int bin = 0; bin < bins; ++bin) {
      if (bin < low - edge_error || bin > high + edge_error) continue;
      const double weight = std::min((bin - low) / (peak - low), (high - bin) / (high - peak));
      const double value = read((index / bands * bins) + bin);
      energy += std::max(weight, 0.0) * value;
      magnitude += std::abs(value);
    }
    const double error =
        ((4 * edge_error / (peak - low)) + (warp_dot_roundings(bins) * float_epsilon)) * magnitude;
    const auto level = [](double x) { return std::log10(std::max<double>(x, least_energy)); };
    const double value = level(energy);
    const double spread = std::max(level(energy + error) - value, value - level(energy - error));
    return {value, spread + (3 * float_epsilon * std::abs(value))};  // log10f is within 2 ulp.
  }

 private:
  [[nodiscard]] __device__ float edge(int i) const {
    const float ratio = exp2f(__fmul_rn(static_cast<float>(i), octaves_per_edge));
    return fmaf(corner_bins, ratio, -corner_bins);
  }
};

}  // namespace fatkernel::workloads
