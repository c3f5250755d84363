#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "bench/graphs/random_graph.hpp"

namespace fatkernel::bench {
namespace {

using Word = unsigned;

/// An array's size is a power of two, so any index wraps around.
struct Array {
  Word* words;
  Word mask;

  __device__ Word& operator[](Word index) const { return words[index & mask]; }
};

__device__ Word thread_number() { return (blockIdx.x * blockDim.x) + threadIdx.x; }
__device__ Word stirred(Word word) { return (word ^ (word >> 15)) * 2654435761U; }

// Every kernel has an output word for each of its threads.

__global__ void pointwise(Array a, Array b, Array out, Word /*turns*/) {
  const Word i = thread_number();
  out[i] = stirred(a[i]) + b[i];
}

/// Few threads have work.
__global__ void guarded(Array a, Array b, Array out, Word turns) {
  const Word i = thread_number();
  if (i % (turns + 1) == 0) out[i] = a[i] - stirred(b[i]);
}

__global__ void arithmetic(Array a, Array /*b*/, Array out, Word turns) {
  const Word i = thread_number();
  Word word = a[i];
  for (Word turn = 0; turn < turns; ++turn) word = stirred(word) + turn;
  out[i] = word;
}

/// Sums through memory, since the arrays might overlap.
__global__ void column_sums(Array a, Array b, Array out, Word turns) {
  const Word i = thread_number();
  out[i] = 1;
  for (Word row = 0; row < turns; ++row) out[i] += a[row * 256] * b[(row * 256) + i];
}

__global__ void strided_sum(Array a, Array /*b*/, Array out, Word turns) {
  const Word threads = gridDim.x * blockDim.x;
  Word sum = 1;
  for (Word i = thread_number(); i < turns * threads; i += threads) sum += a[i];
  out[thread_number()] = sum;
}

__global__ void tiled(Array a, Array b, Array out, Word turns) {
  __shared__ Word tile[1024];
  const Word i = thread_number();
  Word sum = b[i];
  for (Word turn = 0; turn < turns; turn += 8) {
    tile[threadIdx.x] = a[i + (turn * blockDim.x)];
    __syncthreads();
    for (Word k = 0; k < 8; ++k) sum = (3 * sum) + tile[(threadIdx.x + k) % blockDim.x];
    __syncthreads();
  }
  out[i] = sum;
}

__global__ void random_walk(Array a, Array /*b*/, Array out, Word turns) {
  Word place = thread_number();
  for (Word turn = 0; turn < turns; turn += 4) place = a[place] + turn + 1;
  out[thread_number()] = place;
}

/// Its loop's length is in memory.
__global__ void ragged(Array a, Array b, Array out, Word turns) {
  const Word i = thread_number();
  const Word length = 1 + (a[blockIdx.x] % turns);
  Word sum = 1;
  for (Word turn = 0; turn < length; ++turn) sum += b[i + turn];
  out[i] = sum;
}

__global__ void many_registers(Array a, Array /*b*/, Array out, Word turns) {
  constexpr Word count = 40;
  const Word i = thread_number();
  Word words[count];
  words[0] = a[i];
  for (Word k = 1; k < count; ++k) words[k] = stirred(words[k - 1] + k);
  for (Word turn = 0; turn < turns; turn += count) {
    for (Word k = 0; k < count; ++k) words[k] += words[(k + 7) % count] >> 3;
  }
  Word sum = 0;
  for (const Word word : words) sum ^= word;
  out[i] = sum;
}

__global__ void count_into(Array a, Array /*b*/, Array out, Word turns) {
  atomicAdd(&out[stirred(a[thread_number()]) % (16 * turns)], 1U);
}

constexpr std::array kernels = {pointwise, guarded,     arithmetic, column_sums,    strided_sum,
                                tiled,     random_walk, ragged,     many_registers, count_into};

// These have a thread for each of `size` words, in blocks of any size.

__global__ void own_word(const Word* in, Word* out, Word size) {
  const Word i = thread_number();
  if (i < size) out[i] = stirred(in[i]) + 1;
}

__global__ void reversed_in_block(const Word* in, Word* out, Word size) {
  __shared__ Word tile[1024];
  const Word i = thread_number();
  tile[threadIdx.x] = i < size ? in[i] : i;
  __syncthreads();
  if (i < size) out[i] = stirred(tile[threadIdx.x]) + tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void neighbours(const Word* in, Word* out, Word size) {
  const Word i = thread_number();
  if (i < size) out[i] = stirred(in[i] + in[i > 0 ? i - 1 : i]) + in[i + 1 < size ? i + 1 : i];
}

__global__ void permuted(const Word* in, Word* out, Word size) {
  const Word i = thread_number();
  if (i < size) out[i] = stirred(in[i]) + in[((7 * i) + 3) % size];
}

/// A block of the first two reads only the words at its own places.
constexpr std::array chain_kernels = {own_word, reversed_in_block, neighbours, permuted};

__global__ void update_slice(const Word* in, Word* slice, Word size) {
  const Word i = thread_number();
  if (i < size) slice[i] = stirred(slice[i]) + in[i];
}

/// The pointers are to a tile's first cell. It reads one cell beyond each side.
__global__ void stencil_tile(const Word* in, Word* out, int pitch, int width, int height) {
  const auto x = static_cast<int>(thread_number());
  const auto y = static_cast<int>((blockIdx.y * blockDim.y) + threadIdx.y);
  if (x >= width || y >= height) return;
  const int i = (y * pitch) + x;
  out[i] = stirred(in[i - 1] + in[i - pitch]) + in[i + 1] + (3 * in[i + pitch]);
}

class Generator {
 public:
  Generator(unsigned seed, examples::Program& program)
      : random_(seed), program_(program), has_regions_(seed % 3 == 0) {}

  std::size_t fill() {
    const Word nodes = between(2, 200);
    std::vector<cudaStream_t> streams(chance(0.5) ? 1 : std::min(between(2, 32), nodes));
    for (cudaStream_t& stream : streams) stream = program_.new_stream();
    cudaEvent_t event = program_.new_event();
    const auto order = [&](cudaStream_t earlier, cudaStream_t later) {
      check(cudaEventRecord(event, earlier), "ordering streams");
      check(cudaStreamWaitEvent(later, event), "ordering streams");
    };
    if (has_regions_) {
      make_region_launches(nodes, streams.size());
    } else {
      make_launches(nodes, streams.size());
    }
    program_.capture(streams[0], [&] {
      for (cudaStream_t stream : streams) order(streams[0], stream);
      for (const Launch& launch : launches_) {
        if (launch.after != launch.stream) order(streams[launch.after], streams[launch.stream]);
        launch.queue(streams[launch.stream]);
      }
      for (cudaStream_t stream : streams) order(stream, streams[0]);
    });
    if (chance(0.5)) program_.options.buffers = program_.buffers;
    return streams.size();
  }

 private:
  struct Shape {
    Word kernel;  ///< The two past the last are a memset and a copy.
    Word blocks, threads, turns;
  };
  struct Node {
    Shape shape;
    Array a, b, out;
  };
  using Queue = std::function<void(cudaStream_t)>;
  struct Launch {
    std::size_t stream, after;
    Queue queue;
  };

  // The standard's distributions differ between its implementations.
  double fraction() { return static_cast<double>(random_()) / 0x1p32; }
  bool chance(double share) { return fraction() < share; }
  Word between(Word least, Word most) {
    return static_cast<Word>(least * std::pow((most + 1.0) / least, fraction()));
  }

  Word* make_words(Word count, examples::Use use = examples::Use::written) {
    return program_.integers("array" + std::to_string(program_.buffers.size()), count, use);
  }

  Array make_array(Word least_words, examples::Use use) {
    Word words = 1;
    while (words < least_words) words *= 2;
    return {make_words(words, use), words - 1};
  }

  /// Programs repeat a few launches, or have many different ones. Some are all small.
  std::vector<Shape> make_shapes(Word nodes) {
    const Word most_blocks = chance(0.5) ? 16384 : between(8, 16384);
    const Word most_turns = chance(0.5) ? 4096 : between(2, 4096);
    const double transfer_share = chance(0.3) ? 0.3 : 0;
    std::vector<Shape> shapes(between(1, nodes));
    for (Shape& shape : shapes) {
      shape.kernel =
          chance(transfer_share) ? kernels.size() + (random_() % 2) : random_() % kernels.size();
      do {  // Keeps a graph within 32 MiB and some tens of milliseconds.
        shape.blocks = between(1, most_blocks);
        shape.threads = chance(0.8) ? 32U << (random_() % 6) : 1U << (random_() % 5);
        shape.turns = between(1, most_turns);
      } while (shape.blocks * shape.threads > (1 << 22) / nodes ||
               1.0 * shape.blocks * shape.threads * shape.turns > 1 << 26);
      if (shape.kernel == kernels.size() && chance(0.5)) shape.blocks = shape.threads = 1;
    }
    return shapes;
  }

  void make_launches(Word count, std::size_t streams) {
    const std::vector<Shape> shapes = make_shapes(count);
    const double dependent_share = std::array{0.0, 0.5, 0.9, 1.0}[random_() % 4];
    const double crossing_share = chance(0.5) ? 0 : 0.2;
    const Array input = make_array(1 << 18, examples::Use::read);
    std::vector<std::vector<Array>> written(streams);
    const auto recent = [&](std::size_t stream, std::size_t reach) {
      const std::vector<Array>& own = written[stream];
      if (own.empty() || !chance(dependent_share)) return input;
      return own[own.size() - 1 - (random_() % std::min(reach, own.size()))];
    };
    const std::size_t reach = chance(0.5) ? 1 : 8;
    for (Word i = 0; i < count; ++i) {
      const Shape& shape = shapes[i % shapes.size()];
      const std::size_t stream = i % streams;
      const std::size_t after = chance(crossing_share) ? random_() % streams : stream;
      const Array a = recent(stream, reach);
      const Array b = recent(after, reach);
      const Array out = make_array(shape.blocks * shape.threads, examples::Use::written);
      const Node node{shape, a, b, out};
      launches_.push_back({stream, after, [node](cudaStream_t on) { queue(node, on); }});
      written[stream].push_back(out);
    }
  }

  static void queue(const Node& node, cudaStream_t stream) {
    const auto& [kernel, blocks, threads, turns] = node.shape;
    if (kernel < kernels.size()) {
      kernels[kernel]<<<blocks, threads, 0, stream>>>(node.a, node.b, node.out, turns);
      return;
    }
    const std::size_t bytes = sizeof(Word) * (std::min(node.a.mask, node.out.mask) + 1);
    check(kernel == kernels.size()
              ? cudaMemsetAsync(node.out.words, 1, bytes, stream)
              : cudaMemcpyAsync(node.out.words, node.a.words, bytes, cudaMemcpyDefault, stream),
          "queueing a transfer");
  }

  /// Each group of launches is on one stream, and writes only arrays of its own.
  void make_region_launches(Word count, std::size_t streams) {
    constexpr std::array makers = {&Generator::make_wide_chain, &Generator::make_small_chain,
                                   &Generator::make_slices, &Generator::make_stencil};
    const Word* input = make_words(max_region_words, examples::Use::read);
    const bool is_uniform = chance(0.5);
    const auto usual_maker = makers[random_() % makers.size()];
    for (std::size_t group = 0; launches_.size() < count; ++group) {
      const Word length = std::min<Word>(count - launches_.size(), between(4, 100));
      const auto maker = is_uniform ? usual_maker : makers[random_() % makers.size()];
      for (const Queue& each : (this->*maker)(input, length)) {
        launches_.push_back({group % streams, group % streams, each});
      }
    }
  }

  Word any_threads() { return chance(0.7) ? 32U << (random_() % 6) : between(8, 1024); }

  /// In two of three, every block keeps to its own words. The others have halos.
  std::vector<Queue> make_wide_chain(const Word* input, Word levels) {
    const Word size = between(1024, max_region_words);
    return make_chain(input, levels, size, 1 + (random_() % 3));
  }

  std::vector<Queue> make_small_chain(const Word* input, Word levels) {
    return make_chain(input, levels, between(16, 1024), chain_kernels.size());
  }

  /// Its levels are of the first `kinds` chain kernels.
  std::vector<Queue> make_chain(const Word* input, Word levels, Word size, Word kinds) {
    const Word usual_threads = any_threads();
    const bool has_one_block_size = chance(0.5);
    std::vector<Word*> outputs(chance(0.5) ? std::min(2U, levels) : levels);
    for (Word*& output : outputs) output = make_words(size);
    std::vector<Queue> queues;
    for (Word level = 0; level < levels; ++level) {
      const auto kernel = chain_kernels[random_() % kinds];
      const Word threads = has_one_block_size ? usual_threads : any_threads();
      const Word* in = level == 0 ? input : outputs[(level - 1) % outputs.size()];
      Word* out = outputs[level % outputs.size()];
      queues.emplace_back([=](cudaStream_t stream) {
        kernel<<<blocks_for(size, threads), threads, 0, stream>>>(in, out, size);
      });
    }
    return queues;
  }

  /// Each slice follows the last, or overlaps it by any amount.
  std::vector<Queue> make_slices(const Word* input, Word count) {
    const Word size = between(16, max_region_words);
    const Word threads = any_threads();
    const double overlap_share = std::array{0.0, 0.2, 1.0}[random_() % 3];
    Word* slice = make_words(count * size);
    std::vector<Queue> queues;
    for (Word i = 0; i < count; ++i) {
      queues.emplace_back([=](cudaStream_t stream) {
        update_slice<<<blocks_for(size, threads), threads, 0, stream>>>(input, slice, size);
      });
      slice += size - (chance(overlap_share) ? between(1, size) : 0);
    }
    return queues;
  }

  /// Steps between two fields with a border, and a launch for each tile of a step.
  std::vector<Queue> make_stencil(const Word* input, Word count) {
    const Word columns = between(1, 4);
    const Word tiles = columns * between(1, 4);
    const Word width = between(2, 40);
    const Word height = between(2, 40);
    const Word pitch = (columns * width) + 2;
    const dim3 block = std::array{dim3(32, 8), dim3(16, 16), dim3(10, 5)}[random_() % 3];
    const dim3 grid(blocks_for(width, block.x), blocks_for(height, block.y));
    std::vector<Word*> fields(count > tiles ? 2 : 1);
    for (Word*& field : fields) field = make_words(pitch * ((tiles / columns * height) + 2));
    std::vector<Queue> queues;
    for (Word i = 0; i < count; ++i) {
      const Word step = i / tiles;
      const Word tile = i % tiles;
      const Word first = (((tile / columns * height) + 1) * pitch) + (tile % columns * width) + 1;
      const Word* in = (step == 0 ? input : fields[(step - 1) % 2]) + first;
      Word* out = fields[step % 2] + first;
      queues.emplace_back([=](cudaStream_t stream) {
        stencil_tile<<<grid, block, 0, stream>>>(in, out, pitch, width, height);
      });
    }
    return queues;
  }

  static Word blocks_for(Word size, Word threads) { return (size + threads - 1) / threads; }

  static constexpr Word max_region_words = 1 << 15;  // No fewer than a stencil's field has.

  std::mt19937 random_;
  examples::Program& program_;
  bool has_regions_;
  std::vector<Launch> launches_;
};

}  // namespace

RandomGraph random_graph(unsigned seed) {
  RandomGraph graph;
  graph.streams = Generator(seed, graph.program).fill();
  return graph;
}

}  // namespace fatkernel::bench
