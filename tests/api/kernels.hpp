// Launches of a user's kernels. They mix integers, so that no two of them commute and a wrong value
// stays wrong. An input must not be the output too.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

namespace fatkernel::test {

using Word = std::uint32_t;

constexpr unsigned array_words = 1024;
constexpr std::size_t array_bytes = array_words * sizeof(Word);

__host__ __device__ inline Word mixed(Word word) {
  word = (word ^ (word >> 16)) * 0x2c1b3c6dU;
  word = (word ^ (word >> 13)) * 0x297a2d39U;
  return word ^ (word >> 15);
}

struct Launch {
  cudaStream_t stream = nullptr;
  unsigned threads = 128;  ///< A multiple of 32, except for a fold.
  unsigned size = array_words;
  unsigned delay = 0;  ///< Rounds of arithmetic before the first load or store.

  [[nodiscard]] unsigned blocks() const { return (size + threads - 1) / threads; }
};

/// A kernel launched so loses the race with any that wrongly starts beside it.
/// It takes about 4 µs, since a kernel that takes much longer is never rewritten without tuning.
inline Launch slow(cudaStream_t stream) { return {.stream = stream, .delay = 200}; }

// These can be fused. Each updates its last array, but `assign` and `small_floats` overwrite it.

void stir(const Launch& launch, Word* data, Word salt);
/// Reads what other blocks own, through a const __restrict__ pointer.
void blend(const Launch& launch, const Word* in, Word* out);
/// Passes its pointers in a struct, and has two dimensions.
void combine(const Launch& launch, const Word* first, const Word* second, Word* out);
/// Goes through dynamic shared memory, past `padding_bytes` of it.
void reverse_tiles(const Launch& launch, const Word* in, Word* out, unsigned padding_bytes = 0);
void gather(const Launch& launch, const Word* indices, const Word* in, Word* out);
void assign(const Launch& launch, const Word* in, Word* out);
/// Writes the floats 4 to 7, whose products and sums are exact.
void small_floats(const Launch& launch, const Word* in, Word* out);
/// Has an argument of almost 4 KiB.
void stir_bulky(const Launch& launch, Word* data, Word salt);
/// Updates `target`, but is given only `base` and the distance to it.
void stray(const Launch& launch, Word* base, const Word* target);
/// Adds to each word with an atomic, so launches of it do commute.
void add_atomically(const Launch& launch, Word* sums, Word salt);
/// Has no arguments and does nothing.
void idle(cudaStream_t stream);

// A fold updates `out` from `in`, in blocks of any size. Its delay holds back only the stores of
// each block's first warp.
using Fold = void(const Launch& launch, const Word* in, Word* out);

/// Each thread reads the word at its own place.
void fold(const Launch& launch, const Word* in, Word* out);
/// Or the one `shift` further on, wrapping around. `shift` is below the size.
void fold_shifted(const Launch& launch, const Word* in, Word* out, unsigned shift);
/// Reads from all over the array.
void fold_permuted(const Launch& launch, const Word* in, Word* out);
/// A three-point stencil.
void fold_neighbours(const Launch& launch, const Word* in, Word* out);
/// Exchanges a block's words through static shared memory.
void fold_tiles(const Launch& launch, const Word* in, Word* out);
/// Likewise, but the threads that have no word exit before the barrier.
void fold_tiles_or_exit(const Launch& launch, const Word* in, Word* out);
/// Has a vote of each warp and one of the block.
void fold_votes(const Launch& launch, const Word* in, Word* out);

/// A rectangle of a 2-D array, which leaves at least one cell free on every side.
struct Region {
  unsigned pitch, left, top, width, height;
};
/// Updates each cell from its four neighbours in `in`. The launch's size does not count, and its
/// threads are a multiple of 8.
void fold_region(const Launch& launch, const Region& region, const Word* in, Word* out);

/// Updates out[places[i]]. No place may occur twice.
void scatter(const Launch& launch, const Word* places, Word* out);
/// Adds each word to its sum with an atomic, whose result is unused.
void accumulate(const Launch& launch, const Word* in, Word* sums);

/// Ways in which one thread can raise a flag for work outside the graph.
enum class Signal : std::uint8_t { atomic_add, exchange, volatile_store, fence };
void send_signal(cudaStream_t stream, Signal signal, Word* flag);

/// For nodes that are added by hand. It takes `StirArguments`' members.
void* stir_function();
struct StirArguments {
  Word* data = nullptr;
  unsigned size = array_words;
  unsigned delay = 0;
  Word salt = 0;
};

/// Updates table[to] from table[from].
void chase(const Launch& launch, Word* const* table, unsigned from, unsigned to);

/// Writes the pointer itself to the start of `out`.
void store_pointer(cudaStream_t stream, const Word* pointer, Word* out);

/// Each thread whose element is not below `capacity` calls printf, which prints nothing.
void stir_checked(const Launch& launch, Word* data, unsigned capacity = array_words);

/// Ends a loop's body. The loop goes on until counter[0] is a multiple of 4.
void count_round(cudaStream_t stream, cudaGraphConditionalHandle condition, Word* counter);

/// Each is an array.
enum class Variable : std::uint8_t { device, constant };
Word* address_of(Variable variable);
void copy_to(Variable variable, const Word* from, cudaStream_t stream);
/// Updates the __device__ variable too.
void use_variable(const Launch& launch, Variable variable, Word* out);
/// Only reads either variable.
void read_variable(const Launch& launch, Variable variable, Word* out);
/// Has no arguments, and updates the __device__ variable.
void tick(cudaStream_t stream);

/// These read a __managed__ variable, and a __device__ one in a helper that is not inlined.
void read_managed(const Launch& launch, Word* out);
void read_in_helper(const Launch& launch, Word* out);
void set_managed_and_helper_variables(cudaStream_t stream, Word value);

/// The first waits until the second has run, gives up after about a second, and records which.
void await_flag(cudaStream_t stream, Word* flag);
void raise_flag(cudaStream_t stream, Word* flag);
constexpr Word raised = 0x600d;
/// It never gives up, and lowers the flag as a lock is taken. It triggers its dependents first.
void await_flag_without_ptx(cudaStream_t stream, Word* flag);
/// By programmatic dependent launch, and without waiting for the kernel before it.
void raise_flag_early(cudaStream_t stream, Word* flag);

/// Whether the kernels that run here have clusters and programmatic dependent launch.
bool has_sm90();
void stir_with(const Launch& launch, cudaLaunchAttribute attribute, Word* data);
void stir_with_priority(const Launch& launch, int priority, Word* data);
/// A cooperative launch, which synchronises its grid.
void reverse_grid(const Launch& launch, Word* data);
/// In clusters of two blocks. The result depends on that.
void stir_in_clusters(const Launch& launch, Word* data);
/// Lets its successor start at once, and waits on the GPU for its predecessor.
void stir_overlapping(const Launch& launch, bool starts_early, Word* data);

// Kernels in files of their own, whose PTX is hard to find.

/// Two static kernels that are both called `twin`, and differ.
void first_twin(cudaStream_t stream, Word* data);
void second_twin(cudaStream_t stream, Word* data);
/// The program has its PTX only as nvcc puts it there.
void with_ptx(cudaStream_t stream, Word* data);
/// The program has only its machine code, which was made for `without_ptx_architecture()`.
void without_ptx(cudaStream_t stream, Word* data, Word salt, unsigned threads = 128);
int without_ptx_architecture();

}  // namespace fatkernel::test
