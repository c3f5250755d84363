// The arithmetic on elements that the host and the GPU must do alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "harness/model/element.hpp"
#include "harness/model/mix.hpp"

namespace fatkernel::bits {

template <class T>
__host__ __device__ std::uint64_t of(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
__host__ __device__ T as(std::uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

/// Only the low bytes count. For an integer type, `value` must be whole and not negative.
__host__ __device__ inline std::uint64_t encode(ElementType type, double value) {
  switch (type) {
    case ElementType::f16:
      return of(__double2half(value));
    case ElementType::bf16:
      return of(__double2bfloat16(value));
    case ElementType::f32:
      return of(static_cast<float>(value));
    case ElementType::f64:
      return of(value);
    default:
      return static_cast<std::uint64_t>(value);
  }
}

__host__ __device__ inline double decode(ElementType type, std::uint64_t bits) {
  switch (type) {
    case ElementType::i8:
      return as<std::int8_t>(bits);
    case ElementType::i16:
      return as<std::int16_t>(bits);
    case ElementType::i32:
      return as<std::int32_t>(bits);
    case ElementType::i64:
      return static_cast<double>(as<std::int64_t>(bits));
    case ElementType::f16:
      return __half2float(as<__half>(bits));
    case ElementType::bf16:
      return __bfloat162float(as<__nv_bfloat16>(bits));
    case ElementType::f32:
      return as<float>(bits);
    case ElementType::f64:
      return as<double>(bits);
    default:
      return static_cast<double>(bits);
  }
}

/// Contents that follow from an element's index alone, so that they are restored and checked
/// without keeping a copy.
struct Pattern {
  ElementType type = ElementType::f32;
  Init::Kind kind = Init::Kind::poison;  ///< Not `data`.
  std::uint64_t constant = 0;
  std::uint64_t seed = 0;

  /// Only the low bytes count.
  [[nodiscard]] __host__ __device__ std::uint64_t at(std::size_t index) const {
    if (kind == Init::Kind::poison) return ~std::uint64_t{0};
    if (kind == Init::Kind::constant) return constant;
    if (kind == Init::Kind::iota) return encode(type, static_cast<double>(index));
    std::uint64_t mixed = (seed + index) * 0x9e3779b97f4a7c15;  // SplitMix64.
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    const auto draw = static_cast<std::uint32_t>(mixed >> 40);
    if (type < ElementType::f16) return draw % 100;
    if (type == ElementType::f32) return of((static_cast<float>(draw) * 0x1p-23F) - 1);
    // With no more digits than the type has, nothing rounds up to 1.
    if (type == ElementType::f16) return encode(type, ((draw >> 12) * 0x1p-11) - 1);
    if (type == ElementType::bf16) return encode(type, ((draw >> 15) * 0x1p-8) - 1);
    return of((static_cast<double>(mixed >> 11) * 0x1p-52) - 1);
  }
};

}  // namespace fatkernel::bits
