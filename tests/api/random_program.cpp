#include "tests/api/random_program.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <utility>

#include "tests/api/product.hpp"
#include "tests/api/race_free_capture.hpp"

namespace fatkernel::test {
namespace {

constexpr std::size_t max_lanes = 6;
constexpr std::size_t small_kernels = 100;
// State is only ever updated, so it forgets no error. Scratch is overwritten, and read into state.
constexpr std::size_t state_arrays = 36;
constexpr std::size_t scratch_arrays = 8;

unsigned words_for(Variety variety) {
  return variety == Variety::regions ? 8 * array_words : array_words;
}

struct Resources {
  std::vector<Word*> arrays;  // The state, and then the scratch.
  std::vector<Word*> in_table;
  Word* const* table;
  Word* variables[2];
  Word* downloaded;
  Product product;
  Word* workspace;
  Word* rounds;
};

class Generator {
 public:
  Generator(unsigned seed, unsigned version, Resources resources, RandomProgram& program)
      : program_(program),
        version_(version),
        random_(seed),
        lanes_(1 + (seed % max_lanes)),
        uses_tiles_((seed + (seed / max_lanes)) % 2 == 1),
        shape_(seed % 7),
        own_(std::move(resources)),
        capture_(lanes_) {
    // The state's arrays swap roles, so every version needs the same edges.
    const auto first = own_.arrays.begin();
    std::rotate(first, first + (version % state_arrays), first + state_arrays);
  }

  Graph generate(Variety variety, Extra extra) {
    words_ = words_for(variety);
    shape_launches_ = variety == Variety::regions ? 24 : 4;
    std::vector steps = variety == Variety::regions ? region_steps() : mixed_steps(variety, extra);
    std::ranges::shuffle(steps, random_);
    for (const auto step : steps) {
      lane_ = below(lanes_);
      (this->*step)();
    }
    for (const std::size_t index : unread_) add_reader(own_.arrays[index], state());
    return capture_.end();
  }

 private:
  using Arrays = RaceFreeCapture::Arrays;
  using Step = void (Generator::*)();

  static std::array<Step, 5> shape_steps() {
    return {&Generator::add_slices, &Generator::add_small_chain, &Generator::add_elementwise_chain,
            &Generator::add_strips, &Generator::add_tiles};
  }

  [[nodiscard]] std::vector<Step> region_steps() const {
    const auto shapes = shape_steps();
    std::vector steps(shapes.begin(), shapes.end());
    if (shape_ < shapes.size()) steps.assign(4, shapes[shape_]);
    return steps;
  }

  std::vector<Step> mixed_steps(Variety variety, Extra extra) {
    using G = Generator;
    std::vector steps(small_kernels, &G::add_small_kernel);
    for (const Step step : shape_steps()) {
      if (variety == Variety::every_kind || below(3) == 0) steps.push_back(step);
    }
    for (const auto step :
         {&G::add_chase, &G::add_setting<Variable::device>, &G::add_use<Variable::device>,
          &G::add_setting<Variable::constant>, &G::add_use<Variable::constant>, &G::add_local_copy,
          &G::add_copy_2d, &G::add_fill, &G::add_fill_2d, &G::add_download, &G::add_host_work,
          &G::add_upload, &G::add_product, &G::add_cooperative, &G::add_clusters,
          &G::add_child_graph, &G::add_empty}) {
      if (variety == Variety::every_kind || below(3) == 0) steps.push_back(step);
    }
    // These can be fused or lose edges, which shows best if there are several.
    for (const auto step : {&G::add_reading<Variable::device>, &G::add_reading<Variable::constant>,
                            &G::add_odd_fill, &G::add_odd_copy, &G::add_checked, &G::add_urgent,
                            &G::add_early_start, &G::add_declared}) {
      if (variety == Variety::every_kind || below(3) == 0) steps.insert(steps.end(), 2, step);
    }
    if (extra == Extra::allocations) {
      // Either would keep such a graph as it is.
      std::erase_if(steps,
                    [](auto step) { return step == &G::add_host_work || step == &G::add_upload; });
      steps.insert(steps.end(), 3, &G::add_allocation);
    }
    if (extra == Extra::loop) steps.push_back(&G::add_while);
    return steps;
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }

  Word salt() { return below(1000) + version_; }

  /// Mostly one of this lane's own, or else lanes would hardly ever run side by side.
  Word* state() {
    const std::size_t lane = below(8) == 0 ? below(lanes_) : lane_;
    return own_.arrays[(below(state_arrays / lanes_) * lanes_) + lane];
  }

  Word* scratch() {
    const std::size_t index = state_arrays + below(scratch_arrays);
    unread_.insert(index);
    return own_.arrays[index];
  }

  Word* input_for(const Word* out) {
    while (true) {
      Word* in = state();
      if (below(8) == 0) in = own_.arrays[below(own_.arrays.size())];
      if (!unread_.empty() && below(3) == 0) in = own_.arrays[*unread_.begin()];
      if (in == out) continue;
      unread_.erase(index_of(in));
      return in;
    }
  }

  [[nodiscard]] unsigned index_of(const Word* array) const {
    return std::ranges::find(own_.arrays, array) - own_.arrays.begin();
  }

  void add(const Arrays& reads, const Arrays& writes,
           const std::function<void(cudaStream_t)>& queue) {
    capture_.add(lane_, reads, writes, queue);
  }

  void add_kernel(const Arrays& reads, const Arrays& writes,
                  const std::function<void(const Launch&)>& queue) {
    constexpr unsigned threads[] = {64, 96, 128, 256};
    constexpr unsigned sizes[] = {array_words, array_words, 1000, 65};
    add(reads, writes, [&](cudaStream_t stream) {
      queue({stream, threads[below(4)], sizes[below(4)], below(8) == 0 ? 200U : 0U});
    });
  }

  void add_reader(const Word* in, Word* out) {
    add_kernel({in}, {out}, [&](const Launch& launch) {
      uses_tiles_ ? reverse_tiles(launch, in, out) : blend(launch, in, out);
    });
  }

  // A program has only four of the six kinds, since each set that is fused must be assembled.
  void add_small_kernel() {
    const std::size_t kind = below(8);
    Word* out = kind == 0 ? scratch() : state();
    if (kind >= 5) {
      add_kernel({}, {out}, [&](const Launch& launch) { stir(launch, out, salt()); });
      return;
    }
    const Word* in = input_for(out);
    if (kind == 0) {
      add_kernel({in}, {out}, [&](const Launch& launch) { assign(launch, in, out); });
    } else if (kind <= 2) {
      add_reader(in, out);
    } else {
      const Word* other = input_for(out);
      add_kernel({in, other}, {out}, [&](const Launch& launch) {
        (uses_tiles_ ? gather : combine)(launch, in, other, out);
      });
    }
  }

  /// Gives `queue` two arrays of the state, which it may read and update.
  void add_shape(const std::function<void(cudaStream_t, Word*, Word*)>& queue) {
    Word* first = state();
    Word* second = state();
    while (second == first) second = state();
    add({}, {first, second}, [&](cudaStream_t stream) { queue(stream, first, second); });
  }

  unsigned any_threads() { return std::array{32U, 64U, 128U, 256U, 24U, 33U, 100U}[below(7)]; }
  unsigned any_lag() { return below(8) == 0 ? 20 : 0; }

  /// Most slices end where the next starts. The others overlap it by a word or by half.
  void add_slices() {
    add_shape([&](cudaStream_t stream, const Word* in, Word* out) {
      const unsigned size = words_ / shape_launches_;
      for (unsigned i = 0; i < shape_launches_; ++i) {
        fold({stream, any_threads(), size, any_lag()}, in, out);
        out += size - (below(4) == 0 ? std::array{1U, size / 2}[below(2)] : 0);
      }
    });
  }

  /// Levels of up to 1,024 threads, which read all over the last level or use shared memory.
  void add_small_chain() {
    add_shape([&](cudaStream_t stream, Word* from, Word* to) {
      Fold* const with_barrier = uses_tiles_ ? fold_tiles : fold_tiles_or_exit;
      const unsigned threads = any_threads();
      const unsigned blocks = 1 + below(4);
      const unsigned size = (blocks * threads) - below(threads / 2);
      for (unsigned level = 0; level < shape_launches_; ++level) {
        (below(2) == 0 ? with_barrier : fold_permuted)({stream, threads, size}, from, to);
        std::swap(from, to);
      }
    });
  }

  void add_elementwise_chain() {
    add_shape([&](cudaStream_t stream, Word* from, Word* to) {
      const bool is_aligned = below(3) != 0;
      const unsigned size = words_ - below(100);
      for (unsigned level = 0; level < shape_launches_; ++level) {
        fold({stream, is_aligned ? 64U << below(3) : any_threads(), size}, from, to);
        std::swap(from, to);
      }
    });
  }

  /// Steps of a 1-D stencil in two strips, which touch or overlap.
  void add_strips() {
    add_shape([&](cudaStream_t stream, Word* from, Word* to) {
      const unsigned size = (words_ / 2) + below(3);
      for (unsigned i = 0; i < shape_launches_; ++i) {
        const unsigned first = i % 2 * (words_ - size);
        fold_neighbours({stream, any_threads(), size, any_lag()}, from + first, to + first);
        if (i % 2 == 1) std::swap(from, to);
      }
    });
  }

  /// Steps of a 2-D stencil in tiles that lie side by side.
  void add_tiles() {
    add_shape([&](cudaStream_t stream, Word* from, Word* to) {
      const unsigned pitch = 32 + below(32);
      const unsigned tiles = 2 + below(3);
      const unsigned width = (pitch - 2) / tiles;
      for (unsigned i = 0; i < shape_launches_; ++i) {
        const Region tile{pitch, 1 + (i % tiles * width), 1, width, (words_ / pitch) - 2};
        fold_region({.stream = stream, .threads = 40U << below(3), .delay = any_lag()}, tile, from,
                    to);
        if (i % tiles == tiles - 1) std::swap(from, to);
      }
    });
  }

  void add_chase() {
    Word* out = state();
    const Word* in = input_for(out);
    const auto entry_of = [&](const Word* array) -> unsigned {
      return std::ranges::find(own_.in_table, array) - own_.in_table.begin();
    };
    add_kernel({in}, {out}, [&](const Launch& launch) {
      chase(launch, own_.table, entry_of(in), entry_of(out));
    });
  }

  template <Variable variable>
  void add_setting() {
    const Word* in = input_for(nullptr);
    add({in}, {own_.variables[static_cast<int>(variable)]},
        [&](cudaStream_t stream) { copy_to(variable, in, stream); });
  }

  template <Variable variable>
  void add_use() {
    Word* out = state();
    add_kernel({}, {out, own_.variables[static_cast<int>(variable)]},
               [&](const Launch& launch) { use_variable(launch, variable, out); });
  }

  template <Variable variable>
  void add_reading() {
    Word* out = state();
    add_kernel({own_.variables[static_cast<int>(variable)]}, {out},
               [&](const Launch& launch) { read_variable(launch, variable, out); });
  }

  void add_copy_between(const Word* in, Word* out) {
    add({in}, {out}, [&](cudaStream_t stream) { add_copy(stream, in, out); });
  }

  void add_local_copy() {
    Word* out = scratch();
    add_copy_between(input_for(out), out);
  }

  void add_download() { add_copy_between(input_for(nullptr), own_.downloaded); }
  void add_upload() { add_copy_between(program_.host_work.out, scratch()); }

  void add_host_work() {
    HostWork& work = program_.host_work;
    add({work.in}, {work.out}, [&](cudaStream_t stream) { add_host_function(stream, work); });
  }

  /// Returns a scratch array that it has filled from the state. Versions do not move it.
  Word* add_staging() {
    Word* staged = scratch();
    const Word* in = state();
    add_kernel({in}, {staged}, [&](const Launch& launch) { assign(launch, in, staged); });
    lane_ = below(lanes_);
    return staged;
  }

  /// CUDA updates only linear copies, so this one is the same in every version.
  void add_copy_2d() {
    const Word* in = add_staging();
    Word* out = scratch();
    while (out == in) out = scratch();
    add({in}, {out}, [&](cudaStream_t stream) {
      check(cudaMemcpy2DAsync(out + 16, 256, in, 128, 64, 15, cudaMemcpyDeviceToDevice, stream),
            "adding a 2-D copy");
    });
  }

  void add_fill() {
    Word* out = scratch();
    add({}, {out}, [&](cudaStream_t stream) { add_memset(stream, out); });
  }

  void add_odd_fill() {
    Word* out = scratch();
    const unsigned element_bytes = 1U << below(3);
    char* start = reinterpret_cast<char*>(out) + (element_bytes * below(9));
    const std::size_t count = 1 + below(999);
    add({}, {out}, [&](cudaStream_t stream) {
      add_elements_memset(stream, start, mixed(salt()) | 1, element_bytes, count);
    });
  }

  void add_odd_copy() {
    Word* out = scratch();
    const Word* in = input_for(out);
    const char* from = reinterpret_cast<const char*>(in) + below(9);
    char* to = reinterpret_cast<char*>(out) + below(9);
    add({in}, {out}, [&](cudaStream_t stream) { add_copy(stream, from, to, 1 + below(4000)); });
  }

  void add_fill_2d() {
    Word* out = scratch();
    add({}, {out}, [&](cudaStream_t stream) {
      check(cudaMemset2DAsync(out, 512, 0x17, 96, 8, stream), "adding a 2-D memset");
    });
  }

  void add_product() {
    const Product& product = own_.product;
    for (Word* factor : {product.left, product.right}) {
      const Word* in = input_for(nullptr);
      add({in}, {factor}, [&](cudaStream_t stream) { small_floats({stream}, in, factor); });
      lane_ = below(lanes_);
    }
    Word* out = scratch();
    add({product.left, product.right}, {out, own_.workspace}, [&](cudaStream_t stream) {
      program_.declarations.push_back(product.declare(stream, out, own_.workspace));
    });
  }

  void add_declared() {
    Word* out = add_staging();
    add({}, {out}, [&](cudaStream_t stream) {
      program_.declarations.push_back(
          {.nodes = captured_nodes(stream, [&] { without_ptx(stream, out, 1); }),
           .writes = {{out, array_bytes}}});
    });
  }

  void add_checked() {
    Word* out = state();
    add_kernel({}, {out}, [&](const Launch& launch) { stir_checked(launch, out); });
  }

  void add_urgent() {
    Word* out = state();
    add_kernel({}, {out},
               [&](const Launch& launch) { stir_with_priority(launch, highest_priority(), out); });
  }

  void add_early_start() {
    if (!has_sm90()) return;
    Word* out = state();
    add_kernel({}, {out}, [&](const Launch& launch) {
      stir_overlapping(slow(launch.stream), false, out);
      stir_overlapping(launch, true, out);
    });
  }

  void add_allocation() {
    Word* out = state();
    const Word* in = input_for(out);
    add({in}, {out}, [&](cudaStream_t stream) {
      add_temporary(stream, [&](Word* temporary) {
        assign({stream}, in, temporary);
        add_elements_memset(stream, temporary + 5, mixed(salt()) | 1, sizeof(Word), 3);
        blend(slow(stream), temporary, out);
      });
    });
  }

  void add_while() {
    std::vector<Word*> outs(24);
    std::ranges::generate(outs, [&] { return state(); });
    const LoopBody body = [&](cudaStream_t stream, cudaGraphConditionalHandle condition) {
      for (Word* out : outs) stir({stream}, out, salt());
      count_round(stream, condition, own_.rounds);
    };
    add({}, {outs.begin(), outs.end()},
        [&](cudaStream_t stream) { program_.loop_body = add_loop(stream, body).body; });
  }

  void add_cooperative() {
    Word* out = state();
    add_kernel({}, {out}, [&](const Launch& launch) { reverse_grid(launch, out); });
  }

  void add_clusters() {
    if (!has_sm90()) return;
    Word* out = state();
    add_kernel({}, {out}, [&](const Launch& launch) { stir_in_clusters(launch, out); });
  }

  void add_child_graph() {
    Word* out = state();
    const Word* in = input_for(out);
    const Graph grandchild = graph_of([&](cudaStream_t stream) { blend({stream}, in, out); });
    const Graph child = graph_of([&](cudaStream_t stream) {
      add_child(stream, grandchild.get());
      stir({stream}, out, salt());
    });
    add({in}, {out}, [&](cudaStream_t stream) { add_child(stream, child.get()); });
  }

  /// It poses as a writer, so that other nodes are ordered only through it.
  void add_empty() { add({}, {state(), state(), state()}, add_empty_node); }

  RandomProgram& program_;
  unsigned version_;
  std::mt19937 random_;
  std::size_t lanes_;
  bool uses_tiles_;
  std::size_t shape_;
  Resources own_;
  RaceFreeCapture capture_;
  std::size_t lane_ = 0;
  unsigned words_ = 0;  // Of each array.
  unsigned shape_launches_ = 0;
  std::set<std::size_t> unread_;
};

}  // namespace

RandomProgram::RandomProgram(unsigned seed, Variety variety, Memory& memory, Extra extra) {
  std::vector<Word*> arrays(state_arrays + scratch_arrays);
  // None ends where another starts, or a version could put other neighbours side by side.
  for (Word*& array : arrays) array = memory.device(words_for(variety) + 1);
  Word* downloaded = memory.pinned();
  host_work.in = downloaded;
  host_work.out = memory.pinned();
  const Resources resources{
      arrays,
      arrays,
      memory.table(arrays),
      {memory.variable(Variable::device), memory.variable(Variable::constant)},
      downloaded,
      Product(memory),
      memory.device(Product::workspace_words),
      memory.device()};
  generate_ = [=, this](unsigned version) {
    return Generator(seed, version, resources, *this).generate(variety, extra);
  };
  recapture(0);
}

void RandomProgram::recapture(unsigned version) {
  declarations.clear();
  graph = generate_(version);
}

}  // namespace fatkernel::test
