#include <algorithm>
#include <utility>

#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

#include "harness/model/element_bits.hpp"
#include "harness/runtime/graph_launches_only.hpp"
#include "harness/runtime/segments.hpp"

namespace fatkernel {
namespace {

constexpr unsigned long long none = ~0ULL;

/// Calls `use` with a zero of the unsigned type that is as wide as `type`.
template <class Use>
__device__ auto by_width(ElementType type, Use use) {
  switch (type) {
    case ElementType::i8:
    case ElementType::u8:
      return use(std::uint8_t{});
    case ElementType::i32:
    case ElementType::u32:
    case ElementType::f32:
      return use(std::uint32_t{});
    case ElementType::i64:
    case ElementType::u64:
    case ElementType::f64:
      return use(std::uint64_t{});
    default:
      return use(std::uint16_t{});
  }
}

__device__ std::uint64_t load(const std::byte* data, ElementType type, std::size_t index) {
  return by_width(type, [&]<class Word>(Word) -> std::uint64_t {
    return reinterpret_cast<const Word*>(data)[index];
  });
}

__host__ __device__ std::uint64_t patterned(const Segment& segment, std::size_t index) {
  return bits::Pattern{segment.type, segment.kind, segment.constant, segment.seed}.at(
      segment.first + index);
}

__device__ std::uint64_t wanted(const Segment& segment, std::size_t index) {
  if (segment.copy != nullptr) return load(segment.copy, segment.type, index);
  return by_width(segment.type, [&]<class Word>(Word) -> std::uint64_t {
    return static_cast<Word>(patterned(segment, index));
  });
}

__device__ bool keeps_rule(const Segment& segment, std::size_t index) {
  const std::uint64_t got_bits = load(segment.data, segment.type, index);
  if (segment.rule == Segment::Rule::number) return !isnan(bits::decode(segment.type, got_bits));
  const std::uint64_t want_bits = wanted(segment, index);
  if (got_bits == want_bits) return true;
  const auto [rtol, atol] = segment.tolerance;
  const double got = bits::decode(segment.type, got_bits);
  const double want = bits::decode(segment.type, want_bits);
  const double least_normal = segment.type == ElementType::f64 ? 0x1p-1022 : 0x1p-126;
  if (segment.may_hold_integers && got != want && fmax(fabs(got), fabs(want)) < least_normal)
    return false;
  // Written so that a NaN on either side fails. An infinity would allow anything.
  return segment.rule == Segment::Rule::near && (rtol > 0 || atol > 0) && isfinite(want) &&
         fabs(got - want) <= atol + (rtol * fabs(want));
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

struct SetValue {
  Elements elements;
  __device__ void operator()(std::size_t element) const {
    const Elements::Place place = elements.find(element);
    const Segment& segment = elements.segments[place.segment];
    by_width(segment.type, [&]<class Word>(Word) {
      reinterpret_cast<Word*>(segment.data)[place.index] = wanted(segment, place.index);
    });
  }
};

/// Threads that race here all write `true`.
struct Inspect {
  Elements elements;
  Findings* findings;
  __device__ void operator()(std::size_t element) const {
    const auto [number, index] = elements.find(element);
    const Segment& segment = elements.segments[number];
    const double value = bits::decode(segment.type, load(segment.data, segment.type, index));
    Findings& found = findings[number];
    if (!keeps_rule(segment, index)) {
      if (!found.changed) found.changed = true;
      const double difference = fabs(value - bits::decode(segment.type, wanted(segment, index)));
      // Doubles that are not negative are ordered as their bits are.
      if (isfinite(difference) && difference > found.greatest_difference) {
        atomicMax(reinterpret_cast<long long*>(&found.greatest_difference),
                  __double_as_longlong(difference));
      }
    }
    if (!found.not_zero && value != 0) found.not_zero = true;
    if (!found.not_nan && !isnan(value)) found.not_nan = true;
  }
};

struct FindFirstWrong {
  Elements elements;
  unsigned long long* first;
  __device__ void operator()(std::size_t element) const {
    const auto [segment, index] = elements.find(element);
    if (!keeps_rule(elements.segments[segment], index) && element < *first)
      atomicMin(first, element);
  }
};

Elements on_device(const DeviceMemory& segments, const DeviceMemory& ends, std::size_t count) {
  return {reinterpret_cast<const Segment*>(segments.get()),
          reinterpret_cast<const std::size_t*>(ends.get()), count};
}

template <class Visit>
__global__ void for_each(std::size_t elements, Visit visit) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < elements;
       i += threads) {
    visit(i);
  }
}

template <class Visit>
void queue_for_each(std::size_t elements, Visit visit, cudaStream_t stream) {
  constexpr unsigned threads = 256;
  const std::size_t blocks = std::min<std::size_t>((elements / threads / 2) + 1, 1 << 24);
  queue_kernel(for_each<Visit>, blocks, threads, stream, elements, visit);
}

}  // namespace

Segments::Segments(std::vector<Segment> segments) : segments_(std::move(segments)) {
  if (segments_.empty()) return;
  std::size_t total = 0;
  for (const Segment& segment : segments_) ends_.push_back(total += segment.size);
  device_segments_ = detail::upload(std::as_bytes(std::span(segments_)));
  device_ends_ = detail::upload(std::as_bytes(std::span(ends_)));
  first_wrong_ = allocate(sizeof none);
}

void Segments::fill(cudaStream_t stream) const {
  if (segments_.empty()) return;
  queue_for_each(ends_.back(), SetValue{on_device(device_segments_, device_ends_, ends_.size())},
                 stream);
}

std::optional<Difference> Segments::first_difference(cudaStream_t stream) const {
  if (segments_.empty()) return std::nullopt;
  unsigned long long element = none;
  auto* const first = reinterpret_cast<unsigned long long*>(first_wrong_.get());
  queue_copy(&element, first, sizeof element, stream);
  queue_for_each(ends_.back(),
                 FindFirstWrong{on_device(device_segments_, device_ends_, ends_.size()), first},
                 stream);
  download<unsigned long long>(first, {&element, 1}, stream);
  if (element == none) return std::nullopt;

  const auto [number, index] = Elements{segments_.data(), ends_.data(), ends_.size()}.find(element);
  const Segment& segment = segments_[number];
  const std::size_t width = size_of(segment.type);
  const auto fetch = [&, at = index * width](const std::byte* data) {
    std::uint64_t value = 0;
    download(data + at, std::as_writable_bytes(std::span(&value, 1)).first(width), stream);
    return value;
  };
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - (8 * width));
  return Difference{number, index, fetch(segment.data),
                    segment.copy ? fetch(segment.copy) : patterned(segment, index) & mask};
}

std::vector<Findings> Segments::inspect(cudaStream_t stream) const {
  std::vector<Findings> findings(segments_.size());
  if (findings.empty()) return findings;
  const DeviceMemory memory = detail::upload(std::as_bytes(std::span(findings)));
  auto* const found = reinterpret_cast<Findings*>(memory.get());
  queue_for_each(ends_.back(),
                 Inspect{on_device(device_segments_, device_ends_, ends_.size()), found}, stream);
  download<Findings>(found, findings, stream);
  return findings;
}

}  // namespace fatkernel
