// Loops that may wait for another kernel, named waits_*, and loops that only look so, named
// works_*. They are compiled to PTX and never run.
#include <cuda/atomic>

using DeviceAtomic = cuda::atomic_ref<int, cuda::thread_scope_device>;

namespace {

__device__ __noinline__ int read_anew(const int* flag) {
  asm volatile("" ::: "memory");
  return *flag;
}

__device__ __noinline__ void read_into(const volatile int* flag, int* value) { *value = *flag; }

}  // namespace

extern "C" {

__global__ void waits_uncached(int* flag) {
  while (__ldcv(flag) == 0) {
  }
  flag[1] = 1;
}

__global__ void waits_in_l2(int* flag) {
  while (__ldcg(flag) == 0) {
  }
  flag[1] = 1;
}

__global__ void waits_with_fence(const int* flag) {
  while (*flag == 0) __threadfence();
}

__global__ void waits_with_barrier(const int* flag) {
  while (*flag == 0) __syncthreads();
}

__global__ void waits_with_clobber(const int* flag, int turn) {
  while (*flag < turn) asm volatile("" ::: "memory");
}

__global__ void waits_and_counts(const int* flag, int* spins) {
  for (int spin = 0; *flag == 0; ++spin) *spins = spin;
}

__global__ void waits_for_a_while(const int* flag) {
  for (int spin = 0; spin < 1000000 && *flag == 0; ++spin) __syncthreads();
}

__global__ void waits_for_all(const int* flags, int count) {
  for (bool done = false; !done; __syncthreads()) {
    done = true;
    for (int i = 0; i < count; ++i) done = done && flags[i] != 0;
  }
}

__global__ void waits_for_its_block(const int* flag) {
  __shared__ int seen;
  do {
    if (threadIdx.x == 0) seen = *flag;
    __syncthreads();
  } while (seen == 0);
}

__global__ void waits_by_vote(const int* flags) {
  while (__syncthreads_or(flags[threadIdx.x]) == 0) {
  }
}

__global__ void waits_in_helper(int* flag) {
  while (read_anew(flag) == 0) {
  }
  flag[1] = 1;
}

__global__ void waits_at_each_step(const int* flag, int* out, int steps) {
  for (int step = 0; step < steps; ++step) {
    while (*flag < step) __syncthreads();
    out[step] = step;
  }
}

__global__ void waits_for_its_ticket(int* lock) {
  const int ticket = atomicAdd(lock, 1);
  while (atomicAdd(lock + 1, 0) != ticket) {
  }
}

__global__ void waits_adding_an_argument(int* flag, int zero) {
  while (atomicAdd(flag, zero) == 0) {
  }
}

__global__ void waits_for_a_semaphore(int* count) {
  while (atomicSub(count, 1) <= 0) atomicAdd(count, 1);
}

__global__ void waits_before_a_swap(int* count) {
  for (int old = 0; old == 0 || atomicCAS(count, old, old - 1) != old;) {
    old = *static_cast<volatile int*>(count);
  }
}

__global__ void waits_for_a_lock(int* lock) {
  for (int free = 0; !DeviceAtomic(*lock).compare_exchange_weak(free, 1);) free = 0;
}

__global__ void waits_by_the_library(int* flag) { DeviceAtomic(*flag).wait(0); }

__global__ void waits_for_a_buckets_lock(int* locks, const int* buckets) {
  while (atomicCAS(locks + buckets[threadIdx.x], 0, 1) != 0) {
  }
}

__global__ void waits_for_any_free_lock(int* locks) {
  for (unsigned slot = threadIdx.x; atomicCAS(locks + slot, 0, 1) != 0;) slot = (slot + 1) % 4;
}

__global__ void waits_for_a_writer_to_leave(int* lock) {
  int readers = 0;
  do {
    readers = *static_cast<volatile int*>(lock) & 0x7fffffff;
  } while (atomicCAS(lock, readers, readers + 1) != readers);
}

__global__ void waits_to_be_the_only_one(int* count) {
  while (atomicAdd(count, 1) != 0) atomicSub(count, 1);
}

__global__ void waits_adding_a_real_zero(float* flag) {
  while (atomicAdd(flag, 0.0F) == 0) {
  }
}

/// nvcc gives both loops one head.
__global__ void waits_for_each_ticket(int* lock) {
  for (int ticket = 0; (ticket = atomicAdd(lock, 1)) <= 100; lock[1] = ticket + 1) {
    while (*static_cast<volatile int*>(lock + 1) != ticket) {
    }
  }
}

__global__ void waits_through_a_helpers_output(int* flag) {
  for (int value = 0; value == 0;) read_into(flag, &value);
}

__global__ void waits_round_a_ring(const int* flags) {
  for (int i = 0; flags[i & 3] == 0; ++i) __syncthreads();
}

__global__ void waits_for_one_after_another(const int* flags) {
  for (int i = 0; i < 32; __syncthreads()) i += flags[i] != 0 ? 1 : 0;
}

__global__ void works_by_a_stride_in_memory(const int* shape, int* out) {
  for (int i = 0; i < shape[0]; i += shape[1]) out[i] = i;
}

__global__ void works_through_l2(int* values, int count) {
  int i = 0;
  while (i < count && __ldcg(values + i) != 7) ++i;
  values[0] = i;
}

__global__ void works_its_own_count_down(int* left, int* done) {
  for (; left[threadIdx.x] > 0; ++done[threadIdx.x]) --left[threadIdx.x];
}

__global__ void works_while_trials_are_left(int* trials, int* hits, int count) {
  while (atomicAdd(trials, 1) < count) atomicAdd(hits, 1);
}

/// It rereads its bound, since the output might overlap it.
__global__ void works_on_a_sparse_row(const int* starts, const int* values, int* sums) {
  const unsigned row = threadIdx.x;
  for (int i = starts[row]; i < starts[row + 1]; ++i) sums[row] += values[i];
}

__global__ void works_under_a_mask(const int* mask, int* out, int count) {
  for (int i = 0; i < count; ++i) {
    if (mask[threadIdx.x] != 0) out[i] += 1;
  }
}

__global__ void works_up_a_tree(int* parents) {
  int node = threadIdx.x;
  while (parents[node] != node) node = parents[node];
  parents[threadIdx.x] = node;
}

__global__ void works_along_a_string(const char* text, int* length) {
  int i = 0;
  while (text[i] != 0) ++i;
  *length = i;
}

__global__ void works_by_retrying(int* value) {
  int old = 0;
  do {
    old = *value;
  } while (atomicCAS(value, old, (3 * old) + 1) != old);
}

__global__ void works_into_a_hash_table(int* table, const int* keys, int size) {
  int slot = keys[threadIdx.x] % size;
  while (atomicCAS(table + slot, 0, keys[threadIdx.x]) != 0) slot = (slot + 1) % size;
}

__global__ void works_off_a_queue(int* queue, int* items) {
  for (int item = 0; (item = atomicAdd(queue, 1)) < queue[1];) items[item] = 0;
}

__global__ void works_off_a_queue_by_blocks(int* queue, int* items, int count) {
  __shared__ int drawn;
  for (;;) {
    if (threadIdx.x == 0) drawn = atomicAdd(queue, 1);
    __syncthreads();
    const int item = drawn;
    __syncthreads();
    if (item >= count || items[item] < 0) return;
    items[item] = 0;
  }
}

}  // extern "C"
