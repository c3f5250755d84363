#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fatkernel {

constexpr std::size_t divide_up(std::size_t total, std::size_t part) {
  return (total + part - 1) / part;
}

/// FNV-1a, which unlike std::hash is the same with every standard library. To hash several pieces,
/// pass the result for those before as `hash`.
constexpr std::uint64_t stable_hash(std::string_view text,
                                    std::uint64_t hash = 0xcbf29ce484222325) {
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace fatkernel
