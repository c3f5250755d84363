#include "tests/api/random_program.hpp"

#include <algorithm>
#include <random>
#include <set>

#include <cublas_v2.h>

#include "tests/api/race_free_capture.hpp"

namespace fatkernel::test {
namespace {

constexpr std::size_t max_lanes = 6;
constexpr std::size_t small_kernels = 120;
// State is only ever updated, so it forgets no error. Scratch is overwritten, and read into state.
constexpr std::size_t state_arrays = 36;
constexpr std::size_t scratch_arrays = 8;
constexpr std::size_t workspace_words = 32 * array_words;

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

struct Product {
  cublasHandle_t cublas;
  Word* left;
  Word* right;
  Word* workspace;

  void queue(cudaStream_t stream, Word* out) const {
    constexpr int side = 32;
    static_assert(side * side == array_words);
    const float one = 1;
    const float zero = 0;
    check_cublas(cublasSetStream(cublas, stream));  // This resets the workspace.
    check_cublas(cublasSetWorkspace(cublas, workspace, workspace_words * sizeof(Word)));
    check_cublas(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one,
                             reinterpret_cast<float*>(left), side, reinterpret_cast<float*>(right),
                             side, &zero, reinterpret_cast<float*>(out), side));
    check_cublas(cublasSetStream(cublas, nullptr));  // The handle outlives the stream.
  }
};

struct Resources {
  std::vector<Word*> arrays;  // The state, and then the scratch.
  Word* const* table;
  Word* variables[2];
  Word* downloaded;
  Product product;
  HostWork* host_work;
};

class Generator {
 public:
  Generator(unsigned seed, Resources resources)
      : random_(seed),
        lanes_(1 + (seed % max_lanes)),
        uses_tiles_((seed + (seed / max_lanes)) % 2 == 1),
        own_(std::move(resources)),
        capture_(lanes_) {}

  Graph generate(Variety variety) {
    using G = Generator;
    std::vector steps(small_kernels, &G::add_small_kernel);
    for (const auto step :
         {&G::add_chase, &G::add_setting<Variable::device>, &G::add_use<Variable::device>,
          &G::add_setting<Variable::constant>, &G::add_use<Variable::constant>, &G::add_local_copy,
          &G::add_copy_2d, &G::add_fill, &G::add_fill_2d, &G::add_download, &G::add_host_work,
          &G::add_upload, &G::add_product, &G::add_cooperative, &G::add_clusters,
          &G::add_child_graph, &G::add_empty}) {
      if (variety == Variety::every_kind || below(3) == 0) steps.push_back(step);
    }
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

  std::size_t below(std::size_t limit) { return random_() % limit; }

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
      add_kernel({}, {out}, [&](const Launch& launch) { stir(launch, out, below(1000)); });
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

  void add_chase() {
    Word* out = state();
    const Word* in = input_for(out);
    add_kernel({in}, {out}, [&](const Launch& launch) {
      chase(launch, own_.table, index_of(in), index_of(out));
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

  void add_copy_between(const Word* in, Word* out) {
    add({in}, {out}, [&](cudaStream_t stream) { add_copy(stream, in, out); });
  }

  void add_local_copy() {
    Word* out = scratch();
    add_copy_between(input_for(out), out);
  }

  void add_download() { add_copy_between(input_for(nullptr), own_.downloaded); }
  void add_upload() { add_copy_between(own_.host_work->out, scratch()); }

  void add_host_work() {
    HostWork& work = *own_.host_work;
    add({work.in}, {work.out}, [&](cudaStream_t stream) { add_host_function(stream, work); });
  }

  void add_copy_2d() {
    Word* out = scratch();
    const Word* in = input_for(out);
    add({in}, {out}, [&](cudaStream_t stream) {
      check(cudaMemcpy2DAsync(out + 16, 256, in, 128, 64, 15, cudaMemcpyDeviceToDevice, stream),
            "adding a 2-D copy");
    });
  }

  void add_fill() {
    Word* out = scratch();
    add({}, {out}, [&](cudaStream_t stream) { add_memset(stream, out); });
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
    add({product.left, product.right}, {out, product.workspace},
        [&](cudaStream_t stream) { product.queue(stream, out); });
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
    Capture inner;
    blend({inner.stream()}, in, out);
    stir({inner.stream()}, out, 1);
    const Graph child = inner.end();
    add({in}, {out}, [&](cudaStream_t stream) { add_child(stream, child.get()); });
  }

  /// It poses as a writer, so that other nodes are ordered only through it.
  void add_empty() { add({}, {state(), state(), state()}, add_empty_node); }

  std::mt19937 random_;
  std::size_t lanes_;
  bool uses_tiles_;
  Resources own_;
  RaceFreeCapture capture_;
  std::size_t lane_ = 0;
  std::set<std::size_t> unread_;
};

}  // namespace

RandomProgram::RandomProgram(unsigned seed, Variety variety, Memory& memory) {
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle));
  cublas = {handle, cublasDestroy};

  std::vector<Word*> arrays(state_arrays + scratch_arrays);
  for (Word*& array : arrays) array = memory.device();
  Word* downloaded = memory.pinned();
  host_work.in = downloaded;
  host_work.out = memory.pinned();
  const Resources resources{
      arrays,
      memory.table(arrays),
      {memory.variable(Variable::device), memory.variable(Variable::constant)},
      downloaded,
      {handle, memory.device(), memory.device(), memory.device(workspace_words)},
      &host_work};

  // cuBLAS prepares itself at its first call, which is better not captured.
  memory.reset();
  resources.product.queue(cudaStreamPerThread, arrays.back());
  memory.reset();
  graph = Generator(seed, resources).generate(variety);
}

}  // namespace fatkernel::test
