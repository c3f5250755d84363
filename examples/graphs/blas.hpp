// What the programs that call cuBLAS share.
#pragma once

#include <cstddef>

#include <cublas_v2.h>

#include "program.hpp"

namespace examples {

/// A handle that queues its calls on `stream`, and lasts as long as the program.
cublasHandle_t open_cublas(Program& program, cudaStream_t stream);

/// Scratch space for cuBLAS. It is not among the program's buffers.
fatkernel::MemoryRange new_workspace(Program& program, std::size_t bytes);
/// For the calls that follow. Without a workspace of its own, cuBLAS may capture allocation nodes.
void use_workspace(cublasHandle_t cublas, fatkernel::MemoryRange workspace);

/// c = a b, where b is a square of `side`, and a and c have `rows` rows. All are row-major.
void multiply(cublasHandle_t cublas, int rows, int side, const float* a, const float* b, float* c);

}  // namespace examples
