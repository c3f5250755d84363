// The front end of a robot's cameras. Each raw frame is developed, then feeds four branches:
// corners on a three-level pyramid, motion, auto-exposure, and the input of a neural network.
// Images are row-major with no padding, and a thread handles one output pixel.
#include <cstdint>

#include <cuda_fp16.h>

__constant__ float white_balance[4];  // For the cells of the RGGB pattern.
__constant__ float color_matrix[9];   // From the sensor's RGB to sRGB.
__constant__ float gaussian[5] = {0.0625F, 0.25F, 0.375F, 0.25F, 0.0625F};
__constant__ float channel_mean[3] = {0.485F, 0.456F, 0.406F};
__constant__ float channel_deviation[3] = {0.229F, 0.224F, 0.225F};

__device__ inline int pixel_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int pixel_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

// Reflects at the edges, which keeps the Bayer pattern in phase.
__device__ inline int reflect(int i, int size) { return i < size ? abs(i) : 2 * size - 2 - i; }

template <class Pixel>
__device__ float sample(const Pixel* image, int x, int y, int width, int height) {
  return static_cast<float>(image[reflect(y, height) * width + reflect(x, width)]);
}

// Black level, white balance and lens shading.
__global__ void correct_raw(const std::uint8_t* __restrict__ raw, __half* __restrict__ bayer,
                            int width, int height, float black_level) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  const float dx = 2.0F * x / width - 1;
  const float dy = 2.0F * y / height - 1;
  const float shading = 1 + 0.2F * (dx * dx + dy * dy);
  const float level = fmaxf(raw[y * width + x] - black_level, 0.0F) / (255 - black_level);
  bayer[y * width + x] = __float2half(level * shading * white_balance[y % 2 * 2 + x % 2]);
}

// Bilinear. `planes` holds all red, then all green, then all blue.
__global__ void demosaic(const __half* __restrict__ bayer, __half* __restrict__ planes, int width,
                         int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  const auto at = [&](int dx, int dy) { return sample(bayer, x + dx, y + dy, width, height); };
  const float own = at(0, 0);
  const float across = (at(-1, 0) + at(1, 0)) / 2;
  const float down = (at(0, -1) + at(0, 1)) / 2;
  const float diagonal = (at(-1, -1) + at(1, -1) + at(-1, 1) + at(1, 1)) / 4;

  const bool is_green = (x + y) % 2 == 1;
  const bool in_red_row = y % 2 == 0;
  const float this_row = is_green ? across : own;
  const float other_row = is_green ? down : diagonal;
  const int i = y * width + x;
  planes[i] = __float2half(in_red_row ? this_row : other_row);
  planes[width * height + i] = __float2half(is_green ? own : (across + down) / 2);
  planes[2 * width * height + i] = __float2half(in_red_row ? other_row : this_row);
}

// Colour correction and gamma, to interleaved 8-bit RGB.
__global__ void tone_map(const __half* __restrict__ planes, std::uint8_t* __restrict__ rgb,
                         int width, int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  const int i = y * width + x;
  const float red = __half2float(planes[i]);
  const float green = __half2float(planes[width * height + i]);
  const float blue = __half2float(planes[2 * width * height + i]);
  for (int channel = 0; channel < 3; ++channel) {
    const float* row = &color_matrix[3 * channel];
    const float linear = __saturatef(row[0] * red + row[1] * green + row[2] * blue);
    rgb[3 * i + channel] = __float2uint_rn(255 * __powf(linear, 1 / 2.2F));
  }
}

// From 0 to 1.
__global__ void to_luma(const std::uint8_t* __restrict__ rgb, float* __restrict__ luma, int width,
                        int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  const int i = y * width + x;
  luma[i] = (0.299F * rgb[3 * i] + 0.587F * rgb[3 * i + 1] + 0.114F * rgb[3 * i + 2]) / 255;
}

// Blurs and halves. `width` and `height` are the finer level's.
__global__ void pyramid_down(const float* __restrict__ fine, float* __restrict__ coarse, int width,
                             int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width / 2 || y >= height / 2) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy) {
    for (int dx = -2; dx <= 2; ++dx) {
      sum +=
          gaussian[dy + 2] * gaussian[dx + 2] * sample(fine, 2 * x + dx, 2 * y + dy, width, height);
    }
  }
  coarse[y * (width / 2) + x] = sum;
}

// `slopes` holds the x derivatives, then the y derivatives.
__global__ void sobel(const float* __restrict__ luma, __half* __restrict__ slopes, int width,
                      int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  const auto at = [&](int dx, int dy) { return sample(luma, x + dx, y + dy, width, height); };
  const float along_x =
      at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  const float along_y =
      at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  slopes[y * width + x] = __float2half(along_x);
  slopes[(height + y) * width + x] = __float2half(along_y);
}

__global__ void harris(const __half* __restrict__ slopes, float* __restrict__ response, int width,
                       int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  float xx = 0;
  float xy = 0;
  float yy = 0;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      const float along_x = sample(slopes, x + dx, y + dy, width, height);
      const float along_y = sample(slopes + width * height, x + dx, y + dy, width, height);
      xx += along_x * along_x;
      xy += along_x * along_y;
      yy += along_y * along_y;
    }
  }
  response[y * width + x] = xx * yy - xy * xy - 0.04F * (xx + yy) * (xx + yy);
}

// Marks each pixel whose response passes the threshold and is the greatest around it.
__global__ void keep_maxima(const float* __restrict__ response, std::uint8_t* __restrict__ corners,
                            int width, int height, float threshold) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  float greatest = threshold;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      greatest = fmaxf(greatest, sample(response, x + dx, y + dy, width, height));
    }
  }
  corners[y * width + x] = response[y * width + x] == greatest ? 1 : 0;
}

// Compares with a running average of earlier frames, and updates it.
__global__ void detect_motion(const float* __restrict__ luma, float* __restrict__ background,
                              std::uint8_t* __restrict__ moving, int width, int height) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= width || y >= height) return;
  const int i = y * width + x;
  const float change = luma[i] - background[i];
  moving[i] = fabsf(change) > 0.05F ? 1 : 0;
  background[i] += 0.05F * change;
}

// Adds to 256 bins. A block has 256 threads.
__global__ void luma_histogram(const float* __restrict__ luma, unsigned* __restrict__ bins,
                               int pixels) {
  __shared__ unsigned counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = pixel_x(); i < pixels; i += gridDim.x * blockDim.x) {
    atomicAdd(&counts[__float2uint_rn(255 * __saturatef(luma[i]))], 1);
  }
  __syncthreads();
  if (counts[threadIdx.x] > 0) atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

// The gain that would bring the next frame's mean to middle grey. One warp.
__global__ void choose_exposure(const unsigned* __restrict__ bins, float* __restrict__ gain,
                                int pixels) {
  float sum = 0;
  for (unsigned bin = threadIdx.x; bin < 256; bin += 32) sum += static_cast<float>(bin) * bins[bin];
  for (int distance = 16; distance > 0; distance /= 2) {
    sum += __shfl_down_sync(0xFFFFFFFF, sum, distance);
  }
  if (threadIdx.x == 0) *gain = 118 / fmaxf(sum / pixels, 1.0F);
}

// Resizes bilinearly to three normalised planes of `side` x `side`.
__global__ void network_input(const std::uint8_t* __restrict__ rgb, __half* __restrict__ tensor,
                              int width, int height, int side) {
  const int x = pixel_x();
  const int y = pixel_y();
  if (x >= side || y >= side) return;
  const float from_x = fmaxf((x + 0.5F) * width / side - 0.5F, 0.0F);
  const float from_y = fmaxf((y + 0.5F) * height / side - 0.5F, 0.0F);
  const int left = min(static_cast<int>(from_x), width - 2);
  const int top = min(static_cast<int>(from_y), height - 2);
  const float right_share = from_x - left;
  const float lower_share = from_y - top;
  for (int channel = 0; channel < 3; ++channel) {
    const std::uint8_t* upper = &rgb[3 * (top * width + left) + channel];
    const std::uint8_t* lower = upper + 3 * width;
    const float above = upper[0] + right_share * (upper[3] - upper[0]);
    const float below = lower[0] + right_share * (lower[3] - lower[0]);
    const float value = (above + lower_share * (below - above)) / 255;
    tensor[(channel * side + y) * side + x] =
        __float2half((value - channel_mean[channel]) / channel_deviation[channel]);
  }
}
