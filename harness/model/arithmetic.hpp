#pragma once

#include <cstddef>

namespace fatkernel {

constexpr std::size_t divide_up(std::size_t total, std::size_t part) {
  return (total + part - 1) / part;
}

}  // namespace fatkernel
