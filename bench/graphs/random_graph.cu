#include <algorithm>
#include <array>
#include <cmath>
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

class Generator {
 public:
  Generator(unsigned seed, examples::Program& program) : random_(seed), program_(program) {}

  std::size_t fill() {
    const Word nodes = between(2, 200);
    std::vector<cudaStream_t> streams(chance(0.5) ? 1 : std::min(between(2, 32), nodes));
    for (cudaStream_t& stream : streams) stream = program_.new_stream();
    cudaEvent_t event = program_.new_event();
    const auto order = [&](cudaStream_t earlier, cudaStream_t later) {
      check(cudaEventRecord(event, earlier), "ordering streams");
      check(cudaStreamWaitEvent(later, event), "ordering streams");
    };
    const std::vector<Node> plan = make_nodes(nodes, streams.size());
    program_.capture(streams[0], [&] {
      for (cudaStream_t stream : streams) order(streams[0], stream);
      for (const Node& node : plan) {
        if (node.after != node.stream) order(streams[node.after], streams[node.stream]);
        queue(node, streams[node.stream]);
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
    std::size_t stream, after;
  };

  // The standard's distributions differ between its implementations.
  double fraction() { return static_cast<double>(random_()) / 0x1p32; }
  bool chance(double share) { return fraction() < share; }
  Word between(Word least, Word most) {
    return static_cast<Word>(least * std::pow((most + 1.0) / least, fraction()));
  }

  Array make_array(Word least_words, examples::Use use) {
    Word words = 1;
    while (words < least_words) words *= 2;
    return {program_.integers("array" + std::to_string(program_.buffers.size()), words, use),
            words - 1};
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

  std::vector<Node> make_nodes(Word count, std::size_t streams) {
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
    std::vector<Node> nodes;
    for (Word i = 0; i < count; ++i) {
      const Shape& shape = shapes[i % shapes.size()];
      const std::size_t stream = i % streams;
      const std::size_t after = chance(crossing_share) ? random_() % streams : stream;
      const Array a = recent(stream, reach);
      const Array b = recent(after, reach);
      const Array out = make_array(shape.blocks * shape.threads, examples::Use::written);
      nodes.push_back({shape, a, b, out, stream, after});
      written[stream].push_back(out);
    }
    return nodes;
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

  std::mt19937 random_;
  examples::Program& program_;
};

}  // namespace

RandomGraph random_graph(unsigned seed) {
  RandomGraph graph;
  graph.streams = Generator(seed, graph.program).fill();
  return graph;
}

}  // namespace fatkernel::bench
