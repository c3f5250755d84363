#pragma once

#include <cstddef>
#include <memory>

#include "tests/api/memory.hpp"

struct cublasContext;

namespace fatkernel::test {

/// A cuBLAS product of two square arrays. It is exact if `small_floats` has written them.
class Product {
 public:
  static constexpr std::size_t workspace_words = 32 * array_words;

  /// Resets `memory` and launches, so no stream may be capturing.
  explicit Product(Memory& memory);

  /// Adds the call to a capture. With a null workspace, cuBLAS may add allocation nodes.
  [[nodiscard]] Declaration declare(cudaStream_t stream, Word* out, Word* workspace) const;

  Word* left;
  Word* right;

 private:
  void queue(cudaStream_t stream, Word* out, Word* workspace) const;

  std::shared_ptr<cublasContext> cublas_;
};

}  // namespace fatkernel::test
