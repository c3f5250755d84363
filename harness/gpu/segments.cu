#include <new>
#include <utility>

#include <cuda/functional>
#include <cuda/std/bit>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/error.h>
#include <thrust/system_error.h>
#include <thrust/transform_reduce.h>

#include "harness/gpu/segments.hpp"

namespace fatkernel {
namespace {

using cuda::std::bit_cast;

constexpr std::uint32_t poison_bits = 0xffffffff;
constexpr std::size_t none = ~std::size_t{0};

/// A function of the index alone, so that inputs are restored and checked without keeping a copy.
__host__ __device__ float initial_value(const Segment& segment, std::size_t index) {
  if (segment.init.kind == Init::Kind::poison) return bit_cast<float>(poison_bits);
  if (segment.init.kind == Init::Kind::constant) return segment.init.value;
  std::uint64_t bits = (segment.seed + index) * 0x9e3779b97f4a7c15;  // SplitMix64.
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return (static_cast<float>(static_cast<std::uint32_t>(bits >> 40)) * 0x1p-23F) - 1;
}

__device__ bool keeps_rule(const Segment& segment, std::size_t index) {
  const float got = segment.data[index];
  if (segment.rule == Segment::Rule::number) return !isnan(got);
  const bool is_copy = segment.rule == Segment::Rule::copy;
  const float want = is_copy ? segment.copy[index] : initial_value(segment, index);
  if (bit_cast<std::uint32_t>(got) == bit_cast<std::uint32_t>(want)) return true;
  const auto [rtol, atol] = segment.tolerance;
  // Written so that a NaN on either side fails. An infinity would allow anything.
  return is_copy && (rtol > 0 || atol > 0) && isfinite(want) &&
         fabs(static_cast<double>(got) - want) <= atol + (rtol * fabs(want));
}

/// All the segments' elements, numbered end to end.
struct Elements {
  const Segment* segments;
  const std::size_t* ends;
  std::size_t count;

  struct Place {
    std::size_t segment;
    std::size_t index;
  };
  [[nodiscard]] __host__ __device__ Place find(std::size_t element) const {
    const std::size_t segment =
        thrust::upper_bound(thrust::seq, ends, ends + count, element) - ends;
    return {segment, element - (ends[segment] - segments[segment].size)};
  }
};

struct Fill {
  Elements elements;
  __device__ void operator()(std::size_t element) const {
    const auto [segment, index] = elements.find(element);
    elements.segments[segment].data[index] = initial_value(elements.segments[segment], index);
  }
};

struct NumberIfWrong {
  Elements elements;
  __device__ std::size_t operator()(std::size_t element) const {
    const auto [segment, index] = elements.find(element);
    return keeps_rule(elements.segments[segment], index) ? none : element;
  }
};

Elements on_device(const DeviceMemory& segments, const DeviceMemory& ends, std::size_t count) {
  return {reinterpret_cast<const Segment*>(segments.get()),
          reinterpret_cast<const std::size_t*>(ends.get()), count};
}

/// Gives Thrust's errors the type that all other CUDA errors have.
template <class Call>
auto call_thrust(const char* action, Call call) {
  try {
    return call();
  } catch (const thrust::system_error& error) {
    throw CudaError(static_cast<cudaError_t>(error.code().value()), action);
  } catch (const std::bad_alloc&) {
    throw CudaError(cudaErrorMemoryAllocation, action);
  }
}

}  // namespace

Segments::Segments(std::vector<Segment> segments) : segments_(std::move(segments)) {
  if (segments_.empty()) return;
  std::size_t total = 0;
  for (const Segment& segment : segments_) ends_.push_back(total += segment.size);
  device_segments_ = detail::upload(std::as_bytes(std::span(segments_)));
  device_ends_ = detail::upload(std::as_bytes(std::span(ends_)));
}

void Segments::fill(cudaStream_t stream) const {
  if (segments_.empty()) return;
  call_thrust("filling buffers", [&] {
    thrust::for_each_n(thrust::cuda::par_nosync.on(stream),
                       thrust::counting_iterator<std::size_t>(0), ends_.back(),
                       Fill{on_device(device_segments_, device_ends_, ends_.size())});
  });
}

std::optional<Difference> Segments::first_difference(cudaStream_t stream) const {
  if (segments_.empty()) return std::nullopt;
  const std::size_t element = call_thrust("comparing buffers", [&] {
    const thrust::counting_iterator<std::size_t> first(0);
    return thrust::transform_reduce(
        thrust::cuda::par.on(stream), first, first + static_cast<std::ptrdiff_t>(ends_.back()),
        NumberIfWrong{on_device(device_segments_, device_ends_, ends_.size())}, none,
        cuda::minimum<std::size_t>());
  });
  if (element == none) return std::nullopt;

  const auto [number, index] = Elements{segments_.data(), ends_.data(), ends_.size()}.find(element);
  const Segment& segment = segments_[number];
  Difference difference{number, index, 0, initial_value(segment, index)};
  download<float>(segment.data + index, std::span(&difference.got, 1), stream);
  if (segment.rule == Segment::Rule::copy) {
    download(segment.copy + index, std::span(&difference.want, 1), stream);
  }
  return difference;
}

}  // namespace fatkernel
