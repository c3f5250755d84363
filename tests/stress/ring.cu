/// Reads what another block wrote.
__global__ void advance(const float* __restrict__ from, float* __restrict__ to, unsigned size) {
  const unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (i < size) to[i] = from[size - 1 - i] + 1.5F;
}
