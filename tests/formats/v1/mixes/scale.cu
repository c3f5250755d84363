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
