// Scales eight views of a signal, one launch each, and adds up the result.
#include <cstdio>

template <class Number>
__global__ void scale(const Number* x, Number* y, Number factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = factor * x[i];
}

// Adds all of y to *sum. A block has a power of two of threads, and a shared float for each.
__global__ void total(const float* y, float* sum, int n) {
  extern __shared__ float partial[];
  const int threads = blockDim.x * blockDim.y;
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const int block = blockIdx.y * gridDim.x + blockIdx.x;

  float own = 0;
  for (int i = block * threads + thread; i < n; i += gridDim.x * gridDim.y * threads) own += y[i];
  partial[thread] = own;
  for (int half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread < half) partial[thread] += partial[thread + half];
  }
  if (thread == 0) atomicAdd(sum, partial[0]);
}

int main() {
  constexpr int n = 16384;
  constexpr int views = 8;
  float* x = nullptr;
  float* y = nullptr;
  float* sum = nullptr;
  if (cudaMallocManaged(&x, n * views * sizeof(float)) != cudaSuccess ||
      cudaMallocManaged(&y, n * views * sizeof(float)) != cudaSuccess ||
      cudaMallocManaged(&sum, sizeof(float)) != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));
    return 1;
  }
  for (int i = 0; i < n * views; ++i) x[i] = 1;
  *sum = 0;

  for (int v = 0; v < views; ++v) scale<<<(n + 255) / 256, 256>>>(x + v * n, y + v * n, 2.5F, n);
  total<<<dim3(8, 2), dim3(32, 4), 512>>>(y, sum, n * views);
  if (cudaDeviceSynchronize() != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));
    return 1;
  }
  std::printf("sum = %.1f\n", *sum);
}
