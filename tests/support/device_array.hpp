#pragma once

#include <cstddef>
#include <vector>

#include "harness/runtime/handles.hpp"

namespace fatkernel::test {

/// Zeroed device memory.
template <class T>
class Array {
 public:
  explicit Array(std::size_t size) : size_(size), memory_(allocate(size * sizeof(T))) {
    check(cudaMemset(data(), 0, size * sizeof(T)), "clearing");
    check(cudaDeviceSynchronize(), "clearing");
  }
  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  [[nodiscard]] std::vector<T> read(cudaStream_t stream) const {
    std::vector<T> values(size_);
    download<T>(data(), values, stream);
    return values;
  }

 private:
  std::size_t size_;
  DeviceMemory memory_;
};

}  // namespace fatkernel::test
