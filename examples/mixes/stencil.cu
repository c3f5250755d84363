// Maxwell's equations in two dimensions by finite differences in time (the Yee scheme, TM mode).
// The fields ez, hx and hy are n x n and row-major. hx lies half a cell below ez, and hy half a
// cell to its right.
#include <cstdint>

constexpr float courant = 0.5F;

// A cell's material code stands for a relative permittivity of 1 or more.
__device__ inline float permittivity(std::uint8_t material) { return 1 + material / 32.0F; }

__global__ void update_magnetic(const float* __restrict__ ez, float* __restrict__ hx,
                                float* __restrict__ hy, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  const int i = y * n + x;
  if (y < n - 1) hx[i] -= courant * (ez[i + n] - ez[i]);
  if (x < n - 1) hy[i] += courant * (ez[i + 1] - ez[i]);
}

// The interior only.
__global__ void update_electric(float* __restrict__ ez, const float* __restrict__ hx,
                                const float* __restrict__ hy,
                                const std::uint8_t* __restrict__ material, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  const float curl = (hy[i] - hy[i - 1]) - (hx[i] - hx[i - n]);
  ez[i] += courant / permittivity(material[i]) * curl;
}

// Adds a Ricker pulse along the antenna, an upright line of `length` cells from (x, top).
__global__ void drive_antenna(float* ez, int n, int x, int top, int length, int step) {
  const int along = blockIdx.x * blockDim.x + threadIdx.x;
  if (along >= length) return;
  const float phase = (step - 20) / 6.0F;
  ez[(top + along) * n + x] += (1 - 2 * phase * phase) * expf(-phase * phase);
}

// Mur's first-order absorbing boundary. `before` holds the inner cell's value from the last step.
__device__ inline void absorb(float& edge, float inner, float& before, std::uint8_t material) {
  const float speed = courant * rsqrtf(permittivity(material));
  edge = before + (speed - 1) / (speed + 1) * (inner - edge);
  before = inner;
}

// `before` has 2 n elements.
__global__ void absorb_left_right(float* ez, float* before, const std::uint8_t* material, int n) {
  const int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y < 1 || y >= n - 1) return;
  const int left = y * n;
  const int right = left + n - 1;
  absorb(ez[left], ez[left + 1], before[y], material[left + 1]);
  absorb(ez[right], ez[right - 1], before[n + y], material[right - 1]);
}

// `before` has 2 n elements.
__global__ void absorb_top_bottom(float* ez, float* before, const std::uint8_t* material, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < 1 || x >= n - 1) return;
  const int bottom = (n - 1) * n + x;
  absorb(ez[x], ez[x + n], before[x], material[x + n]);
  absorb(ez[bottom], ez[bottom - n], before[n + x], material[bottom - n]);
}

// Copies out one column of ez.
__global__ void record_probe(const float* __restrict__ ez, float* __restrict__ line, int n, int x) {
  const int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y < n) line[y] = ez[y * n + x];
}

// Adds the fields' energy to *energy. A block has 256 threads.
__global__ void measure_energy(const float* __restrict__ ez, const float* __restrict__ hx,
                               const float* __restrict__ hy,
                               const std::uint8_t* __restrict__ material, float* energy,
                               int cells) {
  __shared__ float sums[256];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < cells; i += gridDim.x * blockDim.x) {
    sum += permittivity(material[i]) * ez[i] * ez[i] + hx[i] * hx[i] + hy[i] * hy[i];
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(energy, sums[0] / 2);
}
