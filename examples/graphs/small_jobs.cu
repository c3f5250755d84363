#include <array>
#include <string>

#include "kernels.cuh"
#include "small_jobs.hpp"

namespace examples {
namespace {

constexpr int side = 128;
constexpr int count = side * side;
constexpr int blocks = count / (4 * block_threads);

Job saxpy_job(Program& program, const std::string& name) {
  const float* x = program.floats(name + ".x", count, Use::read);
  float* y = program.floats(name + ".y", count, Use::written);
  return [=](cudaStream_t stream) {
    saxpy<<<blocks, block_threads, 0, stream>>>(count / 4, 1.5F, x, y);
  };
}

Job diffuse_job(Program& program, const std::string& name) {
  const float* from = program.floats(name + ".from", count, Use::read);
  float* to = program.floats(name + ".to", count, Use::written);
  return [=](cudaStream_t stream) {
    diffuse<<<dim3(side / 32, side / 8), dim3(32, 8), 0, stream>>>(side, from, to);
  };
}

Job transpose_job(Program& program, const std::string& name) {
  const float* from = program.floats(name + ".from", count, Use::read);
  float* to = program.floats(name + ".to", count, Use::written);
  return [=](cudaStream_t stream) {
    transpose<<<dim3(side / 32, side / 32), dim3(32, 8), 0, stream>>>(side, from, to);
  };
}

Job sum_job(Program& program, const std::string& name) {
  const float* values = program.floats(name + ".values", count, Use::read);
  float* sums = program.floats(name + ".sums", blocks, Use::written);
  return [=](cudaStream_t stream) {
    partial_sums<<<blocks, block_threads, 0, stream>>>(count, values, sums);
  };
}

Job softmax_job(Program& program, const std::string& name) {
  const float* from = program.floats(name + ".from", count, Use::read);
  float* to = program.floats(name + ".to", count, Use::written);
  return [=](cudaStream_t stream) {
    softmax_rows<<<side * 32 / block_threads, block_threads, 0, stream>>>(side, side, from, to);
  };
}

Job histogram_job(Program& program, const std::string& name) {
  const unsigned* values = program.integers(name + ".values", count, Use::read);
  unsigned* counts = program.integers(name + ".counts", histogram_bins, Use::written);
  return [=](cudaStream_t stream) {
    histogram<<<blocks, histogram_bins, 0, stream>>>(count, values, counts);
  };
}

Job matmul_job(Program& program, const std::string& name) {
  constexpr int size = 64;
  constexpr int tiles = size / matmul_tile;
  const float* a = program.floats(name + ".a", size * size, Use::read);
  const float* b = program.floats(name + ".b", size * size, Use::read);
  float* c = program.floats(name + ".c", size * size, Use::written);
  return [=](cudaStream_t stream) {
    matmul<<<dim3(tiles, tiles), dim3(matmul_tile, matmul_tile), 0, stream>>>(size, size, a, b, c);
  };
}

}  // namespace

std::vector<Job> small_jobs(Program& program, std::size_t job_count) {
  const std::array kinds = {saxpy_job,   diffuse_job,   transpose_job, sum_job,
                            softmax_job, histogram_job, matmul_job};
  std::vector<Job> jobs(job_count);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i] = kinds[i % kinds.size()](program, "job" + std::to_string(i));
  }
  return jobs;
}

}  // namespace examples
