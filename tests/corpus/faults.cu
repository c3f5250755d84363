// Kernels that go wrong, for the tests of how that is reported. Each takes a buffer and its size,
// and a 1-D launch of at least that many threads.
#include <cassert>

#include "common.cuh"

__global__ void write_past_end(unsigned* out, unsigned size) {
  const unsigned i = global_index();
  if (i < size) out[i] = i;
  if (i == 0) out[size] = size;
}

/// Give it `null` for `out`.
__global__ void write_through_null(unsigned* out, unsigned size) {
  if (global_index() < size) out[global_index()] = size;
}

__global__ void never_end(unsigned* out, unsigned size) {
  if (global_index() >= size) return;
  volatile unsigned* own = &out[global_index()];
  for (unsigned turn = 0;; ++turn) *own = turn;
}

__global__ void fail_assertion(unsigned* out, unsigned size) {
  const unsigned i = global_index();
  assert(i + 1 != size);
  if (i < size) out[i] = i;
}

/// Its output differs from run to run.
__global__ void read_clock(unsigned long long* out, unsigned size) {
  unsigned long long now_ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
  if (global_index() < size) out[global_index()] = now_ns;
}
