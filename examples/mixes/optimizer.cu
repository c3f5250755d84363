// One optimiser step of mixed-precision training, launched tensor by tensor: unscale the gradients,
// clip them by their global norm, apply AdamW, update a moving average of the weights, and cast the
// weights to bf16 for the next forward pass. A block has 256 threads.
#include <cuda_bf16.h>

// A tensor's sum of squares is left in up to this many parts, one for each block.
constexpr int parts_per_tensor = 128;

constexpr float beta1 = 0.9F;
constexpr float beta2 = 0.95F;
constexpr float epsilon = 1e-8F;

// Thread 0 gets the sum. The order is fixed, so that training can be reproduced.
__device__ inline float block_sum(float value) {
  __shared__ float warp_sums[8];
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_down_sync(0xFFFFFFFF, value, distance);
  }
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
  __syncthreads();
  float sum = 0;
  for (const float warp_sum : warp_sums) sum += warp_sum;
  return sum;
}

__global__ void unscale(float* gradient, int size, float loss_scale) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) gradient[i] /= loss_scale;
}

__global__ void sum_squares(const float* __restrict__ gradient, float* __restrict__ parts,
                            int size) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    sum += gradient[i] * gradient[i];
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

// One block for each tensor. Unused parts hold 0.
__global__ void tensor_norms(const float* __restrict__ parts, float* __restrict__ norms) {
  const float* own = parts + blockIdx.x * parts_per_tensor;
  const float sum = block_sum(threadIdx.x < parts_per_tensor ? own[threadIdx.x] : 0);
  if (threadIdx.x == 0) norms[blockIdx.x] = sqrtf(sum);
}

// One block. A factor of 0 means that a gradient overflowed, and skips the step.
__global__ void clip_factor(const float* __restrict__ norms, float* __restrict__ factor,
                            int tensors, float max_norm) {
  float sum = 0;
  for (int i = threadIdx.x; i < tensors; i += blockDim.x) sum += norms[i] * norms[i];
  const float norm = sqrtf(block_sum(sum));
  if (threadIdx.x == 0) *factor = isfinite(norm) ? fminf(max_norm / (norm + 1e-6F), 1.0F) : 0;
}

__global__ void adamw(float* __restrict__ weight, const float* __restrict__ gradient,
                      float* __restrict__ mean, float* __restrict__ variance,
                      const float* __restrict__ clip, int size, float learning_rate,
                      float weight_decay, int step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= size || *clip == 0) return;
  const float clipped = gradient[i] * *clip;
  mean[i] = beta1 * mean[i] + (1 - beta1) * clipped;
  variance[i] = beta2 * variance[i] + (1 - beta2) * clipped * clipped;
  const float unbiased_mean = mean[i] / (1 - __powf(beta1, step));
  const float unbiased_variance = variance[i] / (1 - __powf(beta2, step));
  const float update = unbiased_mean / (sqrtf(unbiased_variance) + epsilon);
  weight[i] -= learning_rate * (update + weight_decay * weight[i]);
}

__global__ void update_average(float* __restrict__ average, const float* __restrict__ weight,
                               int size, float decay) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) average[i] += (1 - decay) * (weight[i] - average[i]);
}

__global__ void cast_to_bf16(const float* __restrict__ weight, __nv_bfloat16* __restrict__ out,
                             int size) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) out[i] = __float2bfloat16(weight[i]);
}
