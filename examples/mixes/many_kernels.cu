// Sixty-four different small kernels: each of eight activations applied to each of eight ways to
// combine two tensors, as a framework's pointwise compiler would emit them.

struct Relu {
  static __device__ float apply(float x) { return fmaxf(x, 0.0F); }
};

struct Elu {
  static __device__ float apply(float x) { return x > 0 ? x : expm1f(x); }
};

struct Gelu {
  static __device__ float apply(float x) { return x * normcdff(x); }
};

struct Silu {
  static __device__ float apply(float x) { return x / (1 + expf(-x)); }
};

struct Tanh {
  static __device__ float apply(float x) { return tanhf(x); }
};

struct Softplus {
  static __device__ float apply(float x) { return log1pf(expf(x)); }
};

struct Softsign {
  static __device__ float apply(float x) { return x / (1 + fabsf(x)); }
};

struct Hardswish {
  static __device__ float apply(float x) { return x * __saturatef(x / 6 + 0.5F); }
};

struct Sum {
  static __device__ float apply(float a, float b) { return a + b; }
};

struct Product {
  static __device__ float apply(float a, float b) { return a * b; }
};

struct Greater {
  static __device__ float apply(float a, float b) { return fmaxf(a, b); }
};

struct Blend {
  static __device__ float apply(float a, float b) { return a + 0.1F * (b - a); }
};

struct Distance {
  static __device__ float apply(float a, float b) { return fabsf(a - b); }
};

struct Length {
  static __device__ float apply(float a, float b) { return sqrtf(a * a + b * b); }
};

struct Ratio {
  static __device__ float apply(float a, float b) { return a * rsqrtf(b * b + 0.25F); }
};

struct Gate {
  static __device__ float apply(float a, float b) { return a / (1 + expf(-b)); }
};

template <class Activation, class Combination>
__global__ void pointwise(const float* a, const float* b, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = Activation::apply(Combination::apply(a[i], b[i]));
}
