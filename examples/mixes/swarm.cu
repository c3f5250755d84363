// The kernels of the built-in swarms as plain __global__ functions. The algorithms, tiles and
// register bounds are those in kernels/workloads/; keep them alike, since the two are compared.
// Every block has 256 threads.
#include <cstddef>
#include <cstdint>

constexpr unsigned block_threads = 256;

template <class... Floats>
__device__ bool float4_aligned(const Floats*... pointers) {
  return (reinterpret_cast<std::uintptr_t>(pointers) | ...) % sizeof(float4) == 0;
}

/// One block's share of `out[i] = operation(a[i], b[i])`, which is `block_elements` of them. `out`
/// may be `a` or `b`. A ragged last block, or unaligned data, takes the scalar loop.
template <unsigned block_elements, class Operation>
__device__ __forceinline__ void map_elements(const float* a, const float* b, float* out,
                                             std::size_t size, Operation operation) {
  constexpr unsigned loads = block_elements / (4 * block_threads);
  const std::size_t first = std::size_t{blockIdx.x} * block_elements;
  const unsigned thread = threadIdx.x;
  if (first + block_elements <= size && float4_aligned(a, b, out)) {
    // All loads are issued before the first store, so that their latencies overlap.
    float4 left[loads];
    float4 right[loads];
#pragma unroll
    for (unsigned i = 0; i < loads; ++i) {
      left[i] = reinterpret_cast<const float4*>(a + first)[(i * block_threads) + thread];
      right[i] = reinterpret_cast<const float4*>(b + first)[(i * block_threads) + thread];
    }
#pragma unroll
    for (unsigned i = 0; i < loads; ++i) {
      reinterpret_cast<float4*>(out + first)[(i * block_threads) + thread] = {
          operation(left[i].x, right[i].x), operation(left[i].y, right[i].y),
          operation(left[i].z, right[i].z), operation(left[i].w, right[i].w)};
    }
    return;
  }
#pragma unroll 1
  for (unsigned i = thread; i < block_elements && first + i < size; i += block_threads) {
    out[first + i] = operation(a[first + i], b[first + i]);
  }
}

/// out = sin(in) + atan(bias), 1,024 elements per block.
__global__ void __maxnreg__(32)
    bias_add(const float* in, const float* bias, float* out, std::size_t size) {
  map_elements<1024>(in, bias, out, size, [](float x, float y) { return sinf(x) + atanf(y); });
}

/// c = a + scale * b, 4,096 elements per block.
__global__ void __maxnreg__(48)
    triad(const float* a, const float* b, float* c, std::size_t size, float scale) {
  map_elements<4096>(a, b, c, size, [scale](float x, float y) { return fmaf(scale, y, x); });
}

constexpr int tile = 64;
constexpr int depth = 16;

struct alignas(16) Slices {
  float a[2][depth][tile + 4];  // Transposed. The padding spreads the stores over all banks.
  float b[2][depth][tile];
};

/// Four elements of a row. When `ragged`, only the first `valid` exist and the rest read as zero.
template <bool ragged>
__device__ float4 load4(const float* from, int valid) {
  if (!ragged || (valid >= 4 && float4_aligned(from))) {
    return *reinterpret_cast<const float4*>(from);
  }
  return {valid > 0 ? from[0] : 0, valid > 1 ? from[1] : 0, valid > 2 ? from[2] : 0,
          valid > 3 ? from[3] : 0};
}

/// The tile of C at `row` and `column`. It walks along k in slices of `depth`, multiplying one from
/// shared memory while it fetches the next. Each thread keeps a 4 x 4 patch in registers.
template <bool ragged>
__device__ __forceinline__ void multiply(const float* a, const float* b, float* c, int m, int n,
                                         int k, Slices& shared, int row, int column) {
  const int thread = static_cast<int>(threadIdx.x);
  // This thread's part in moving a slice: 4 along k from A, and 4 along n from B.
  const int a_row = thread / 2 % tile;
  const int a_k = (thread % 2 * 4) + (thread / (2 * tile) * 8);
  const int b_k = thread / (tile / 4);
  const int b_column = thread % (tile / 4) * 4;
  const float* a_next = a + ((static_cast<std::size_t>(row) + a_row) * k) + a_k;
  const float* b_next = b + (static_cast<std::size_t>(b_k) * n) + column + b_column;
  float4 a_fetched;
  float4 b_fetched;
  const auto fetch = [&](int k_left) {
    a_fetched = load4<ragged>(a_next, a_row < m - row ? k_left - a_k : 0);
    b_fetched = load4<ragged>(b_next, b_k < k_left ? n - column - b_column : 0);
    a_next += depth;
    b_next += static_cast<std::size_t>(depth) * n;
  };
  const auto publish = [&](int stage) {
    auto* a_rows = &shared.a[stage][a_k];
    a_rows[0][a_row] = a_fetched.x;
    a_rows[1][a_row] = a_fetched.y;
    a_rows[2][a_row] = a_fetched.z;
    a_rows[3][a_row] = a_fetched.w;
    reinterpret_cast<float4&>(shared.b[stage][b_k][b_column]) = b_fetched;
    __syncthreads();
  };

  // The warps stand 4 x 2 and a warp's lanes 4 x 8. Lanes zigzag over two rows, so that neighbours
  // ask for the same address in one of the loads.
  const int warp = thread / 32;
  const int lane = thread % 32;
  const int lane_row = (lane / 16 * 2) + (lane % 2);
  const int lane_column = lane % 16 / 2;
  const int own_row = (warp / 2 * (tile / 4)) + (lane_row * 4);
  const int own_column = (warp % 2 * (tile / 2)) + (lane_column * 4);
  alignas(16) float a_values[2][4];
  alignas(16) float b_values[2][4];
  const auto read = [&](int stage, int step) {
    reinterpret_cast<float4&>(a_values[step % 2][0]) =
        reinterpret_cast<const float4&>(shared.a[stage][step][own_row]);
    reinterpret_cast<float4&>(b_values[step % 2][0]) =
        reinterpret_cast<const float4&>(shared.b[stage][step][own_column]);
  };

  float sums[4][4] = {};
  int stage = 0;
  fetch(k);
  publish(stage);
  read(stage, 0);
#pragma unroll 1
  for (int k_left = k - depth; k_left > -depth; k_left -= depth) {
    if (k_left > 0) fetch(k_left);
#pragma unroll
    for (int step = 0; step < depth; ++step) {
      // The next step's operands load during this step's arithmetic, across the barrier too.
      if (step == depth - 1) publish(stage ^= 1);
      read(stage, (step + 1) % depth);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int along = 0; along < 4; ++along) {
          const int j = i % 2 == 0 ? along : 3 - along;  // Back and forth reuses operands.
          sums[i][j] = fmaf(a_values[step % 2][i], b_values[step % 2][j], sums[i][j]);
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int tile_row = own_row + i;
    float* to = c + ((static_cast<std::size_t>(row) + tile_row) * n) + column + own_column;
    if constexpr (ragged) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (tile_row < m - row && own_column + j < n - column) to[j] = sums[i][j];
      }
    } else {
      *reinterpret_cast<float4*>(to) = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
    }
  }
}

/// C = A B, all row-major: A is m x k, B is k x n. One block per 64 x 64 tile of C, along x.
__global__ void __maxnreg__(64)
    sgemm_small(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ Slices shared;
  const unsigned tiles_across = (static_cast<unsigned>(n) + tile - 1) / tile;
  const int row = static_cast<int>(blockIdx.x / tiles_across) * tile;
  const int column = static_cast<int>(blockIdx.x % tiles_across) * tile;
  const bool whole = m - row >= tile && n - column >= tile && k > 0 && k % depth == 0;
  if (whole && n % 4 == 0 && float4_aligned(a, b, c)) {
    multiply<false>(a, b, c, m, n, k, shared, row, column);
  } else {
    multiply<true>(a, b, c, m, n, k, shared, row, column);
  }
}
