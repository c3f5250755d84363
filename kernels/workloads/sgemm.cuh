#pragma once

#include <cstddef>

#include <fatkernel/body.cuh>

#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::workloads {

/// C = A B in fp32, all row-major: A is m x k, B is k x n. A block computes one square tile of C.
/// It walks along k in slices of `depth`, multiplying one slice from shared memory while it fetches
/// the next. Each thread keeps its outputs in registers, as 4 x 4 patches.
template <int tile, int depth>
struct Sgemm {
  static constexpr const char* name = tile == 64 ? "sgemm_small" : "sgemm_large";
  static constexpr int max_registers = tile;

  struct alignas(16) Shared {
    float a[2][depth][tile + 4];  // Transposed. The padding spreads the stores over all banks.
    float b[2][depth][tile];
  };

  const float* a;
  const float* b;
  float* c;
  int m, n, k;

  /// Tiles are numbered along x alone, since y would limit m to 65,535 tiles.
  static constexpr std::size_t blocks(int m, int n) {
    return ceil_div(m, tile) * ceil_div(n, tile);
  }

  __device__ void operator()(const Context& context, Shared& shared) const {
    assume_global(a, b, c);
    const unsigned tiles_across = (static_cast<unsigned>(n) + tile - 1) / tile;
    const int row = static_cast<int>(context.block_idx.x / tiles_across) * tile;
    const int column = static_cast<int>(context.block_idx.x % tiles_across) * tile;
    const int thread = static_cast<int>(context.thread_idx.x);
    const bool whole = m - row >= tile && n - column >= tile && k > 0 && k % depth == 0;
    if (whole && n % 4 == 0 && float4_aligned(a, b, c)) {
      multiply<false>(shared, thread, row, column);
    } else {
      multiply<true>(shared, thread, row, column);
    }
  }

  /// `a(i)` and `b(i)` read the matrices, and `index` counts the elements of C.
  template <class A, class B>
  static Reference reference(A a, B b, std::size_t n, std::size_t k, std::size_t index) {
    return sum_of_products(
        k, [&](std::size_t i) { return a((index / n * k) + i); },
        [&](std::size_t i) { return b((i * n) + (index % n)); });
  }

 private:
  static constexpr int patches = tile / 64;  // Per thread, in each direction.
  static constexpr int side = 4 * patches;
  static constexpr int fetches = tile * depth / (4 * block_threads);  // Per thread and matrix.
  // The warps stand 4 x 2 and a warp's lanes 4 x 8, so that one shared load by a warp touches
  // consecutive addresses. A thread's next patch lies beyond those of its whole warp.
  static constexpr int patch_rows_apart = 16;
  static constexpr int patch_columns_apart = 32;

  /// Four elements of a row. When `ragged`, only the first `valid` exist and the rest read as zero.
  template <bool ragged>
  static __device__ float4 load4(const float* from, int valid) {
    // Not __ldg, which may miss what an earlier task of the same launch wrote.
    __builtin_assume(__isGlobal(from));
    if (!ragged || (valid >= 4 && float4_aligned(from)))
      return *reinterpret_cast<const float4*>(from);
    return {valid > 0 ? from[0] : 0, valid > 1 ? from[1] : 0, valid > 2 ? from[2] : 0,
            valid > 3 ? from[3] : 0};
  }

  template <bool ragged>
  __device__ __forceinline__ void multiply(Shared& shared, int thread, int row, int column) const {
    // This thread's part in moving a slice: 4 along k from A, and 4 along n from B, per fetch.
    const int a_row = thread / 2 % tile;
    const int a_k = (thread % 2 * 4) + (thread / (2 * tile) * 8);
    const int b_k = thread / (tile / 4);
    const int b_column = thread % (tile / 4) * 4;
    constexpr int fetch_depth = depth / fetches;
    const float* a_next = a + ((static_cast<std::size_t>(row) + a_row) * k) + a_k;
    const float* b_next = b + (static_cast<std::size_t>(b_k) * n) + column + b_column;
    float4 a_fetched[fetches];
    float4 b_fetched[fetches];
    const auto fetch = [&](int k_left) {
#pragma unroll
      for (int i = 0; i < fetches; ++i) {
        const int left = k_left - (i * fetch_depth);
        a_fetched[i] = load4<ragged>(a_next, a_row < m - row ? left - a_k : 0);
        b_fetched[i] = load4<ragged>(b_next, b_k < left ? n - column - b_column : 0);
        a_next += fetch_depth;
        b_next += static_cast<std::size_t>(fetch_depth) * n;
      }
    };
    const auto publish = [&](int stage) {
#pragma unroll
      for (int i = 0; i < fetches; ++i) {
        auto* a_rows = &shared.a[stage][(i * fetch_depth) + a_k];
        a_rows[0][a_row] = a_fetched[i].x;
        a_rows[1][a_row] = a_fetched[i].y;
        a_rows[2][a_row] = a_fetched[i].z;
        a_rows[3][a_row] = a_fetched[i].w;
        reinterpret_cast<float4&>(shared.b[stage][(i * fetch_depth) + b_k][b_column]) =
            b_fetched[i];
      }
      __syncthreads();
    };

    const int warp = thread / 32;
    const int lane = thread % 32;
    // Lanes zigzag over two rows, so that neighbours ask for the same address in one of the loads.
    const int lane_row = (lane / 16 * 2) + (lane % 2);
    const int lane_column = lane % 16 / 2;
    const int own_row = (warp / 2 * (tile / 4)) + (lane_row * 4);
    const int own_column = (warp % 2 * (tile / 2)) + (lane_column * 4);
    alignas(16) float a_values[2][side];
    alignas(16) float b_values[2][side];
    const auto read = [&](int stage, int step) {
#pragma unroll
      for (int p = 0; p < patches; ++p) {
        reinterpret_cast<float4&>(a_values[step % 2][4 * p]) = reinterpret_cast<const float4&>(
            shared.a[stage][step][own_row + (p * patch_rows_apart)]);
        reinterpret_cast<float4&>(b_values[step % 2][4 * p]) = reinterpret_cast<const float4&>(
            shared.b[stage][step][own_column + (p * patch_columns_apart)]);
      }
    };

    float sums[side][side] = {};
    int stage = 0;
    fetch(k);
    publish(stage);
    read(stage, 0);
    // Unrolled by two, `stage` is a constant. The small tile has no registers to spare for that.
#pragma unroll patches
    for (int k_left = k - depth; k_left > -depth; k_left -= depth) {
      if (k_left > 0) fetch(k_left);
#pragma unroll
      for (int step = 0; step < depth; ++step) {
        // The next step's operands load during this step's arithmetic, across the barrier too.
        if (step == depth - 1) publish(stage ^= 1);
        read(stage, (step + 1) % depth);
#pragma unroll
        for (int i = 0; i < side; ++i) {
#pragma unroll
          for (int along = 0; along < side; ++along) {
            const int j = i % 2 == 0 ? along : side - 1 - along;  // Back and forth reuses operands.
            sums[i][j] = fmaf(a_values[step % 2][i], b_values[step % 2][j], sums[i][j]);
          }
        }
      }
    }

#pragma unroll
    for (int i = 0; i < side; ++i) {
      const int tile_row = own_row + (i / 4 * patch_rows_apart) + (i % 4);
#pragma unroll
      for (int p = 0; p < patches; ++p) {
        const int tile_column = own_column + (p * patch_columns_apart);
        float* to = c + ((static_cast<std::size_t>(row) + tile_row) * n) + column + tile_column;
        const float* from = &sums[i][4 * p];
        if constexpr (ragged) {
#pragma unroll
          for (int j = 0; j < 4; ++j) {
            if (tile_row < m - row && tile_column + j < n - column) to[j] = from[j];
          }
        } else {
          *reinterpret_cast<float4*>(to) = {from[0], from[1], from[2], from[3]};
        }
      }
    }
  }
};

using SmallSgemm = Sgemm<64, 16>;
using LargeSgemm = Sgemm<128, 8>;

}  // namespace fatkernel::workloads
