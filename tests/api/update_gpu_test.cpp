// `update`, which gives an instance the arguments of a newly captured graph.
#include <atomic>
#include <chrono>
#include <span>
#include <thread>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

/// Holds cudaStreamPerThread while it lives, but gives up after some seconds.
class StreamGate {
 public:
  StreamGate() { check(cudaLaunchHostFunc(cudaStreamPerThread, hold, this), "holding a stream"); }
  ~StreamGate() {
    is_open_ = true;
    cudaStreamSynchronize(cudaStreamPerThread);
  }
  StreamGate(const StreamGate&) = delete;
  StreamGate& operator=(const StreamGate&) = delete;

  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  static void hold(void* gate) {
    std::atomic<bool>& is_open = static_cast<StreamGate*>(gate)->is_open_;
    for (int i = 0; i < 5000 && !is_open; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    is_open = true;
  }

  std::atomic<bool> is_open_ = false;
};

/// Queues the nodes that differ: those of the optimized graph, or else of the recaptured one.
using Change = std::function<void(cudaStream_t stream, bool is_new)>;
using NamedChanges = std::vector<std::pair<std::string, Change>>;

class UpdateGpu : public GraphTest {
 protected:
  void SetUp() override {
    GraphTest::SetUp();
    if (IsSkipped()) return;
    for (Word** array : {&a, &b, &c, &d}) *array = memory.device();
    others.resize(48);
    for (Word*& other : others) other = memory.device();
  }

  /// Independent kernels, whose scalars depend on `salt`, with `work` in their midst.
  [[nodiscard]] Graph among_others(Word salt, const StreamWork& work = {}) const {
    return graph_of([&](cudaStream_t stream) {
      for (std::size_t i = 0; i < others.size(); ++i) {
        if (work && i == others.size() / 2) work(stream);
        stir({stream}, others[i], salt + i);
      }
    });
  }

  /// The other kernels' scalars differ too, so an update that stops halfway shows.
  [[nodiscard]] Graph version(const Change& change, bool is_new) const {
    return among_others(is_new ? 1 : 0, [&](cudaStream_t stream) { change(stream, is_new); });
  }

  static testing::AssertionResult updates(const OptimizedGraph& result, const Exec& exec,
                                          const Graph& recaptured) {
    std::string why_not;
    const bool is_updated = result.update(exec.get(), recaptured.get(), why_not);
    return testing::AssertionResult(is_updated) << why_not << '\n' << result.account().text;
  }

  void expect_updated(const NamedChanges& changes,
                      std::span<const Knowledge> knowledges = all_knowledge) {
    for (const auto& [name, change] : changes) {
      const Graph graph = version(change, false);
      const Snapshot want_old = run(graph.get());
      const Snapshot want_new = run(version(change, true).get());
      for (const Knowledge knowledge : knowledges) {
        SCOPED_TRACE(testing::Message() << name << ", " << knowledge);
        const OptimizedGraph result = optimize(graph.get(), options_for(knowledge));
        EXPECT_TRUE(knowledge == Knowledge::none || is_changed(result)) << result.account().text;
        Exec exec = instantiate(result.graph());
        EXPECT_TRUE(updates(result, exec, version(change, true)));
        EXPECT_EQ(differences(run(exec), want_new), "");
        EXPECT_TRUE(updates(result, exec, version(change, false)));
        EXPECT_EQ(differences(run(exec), want_old), "");

        EXPECT_TRUE(updates(result, exec, version(change, true)));
        exec.reset();  // A graph that allocates has one instance at a time.
        EXPECT_TRUE(gives(want_old, result));
      }
    }
  }

  void expect_refused(const Graph& graph, const OptimizedGraph& result, const Graph& recaptured) {
    SCOPED_TRACE(result.account().text);
    const Exec exec = instantiate(result.graph());
    std::string why_not;
    EXPECT_FALSE(result.update(exec.get(), recaptured.get(), why_not));
    EXPECT_NE(why_not, "");
    EXPECT_FALSE(result.update(exec.get(), recaptured.get()));
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    const Snapshot want = run(graph.get());
    EXPECT_EQ(differences(run(exec), want), "");
  }

  void expect_refused(const NamedChanges& changes) {
    for (const auto& [name, change] : changes) {
      SCOPED_TRACE(name);
      const Graph graph = version(change, false);
      const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
      EXPECT_TRUE(has_at_most(4, result));
      expect_refused(graph, result, version(change, true));
    }
  }

  Word* a = nullptr;
  Word* b = nullptr;
  Word* c = nullptr;
  Word* d = nullptr;
  std::vector<Word*> others;
};

TEST_F(UpdateGpu, KernelsTakeNewScalarsAndPointers) {
  expect_updated(
      {{"a scalar", [&](cudaStream_t stream, bool is_new) { stir({stream}, a, is_new ? 2 : 1); }},
       {"the same buffer", [&](cudaStream_t stream,
                               bool is_new) { stir({stream, 128, 512}, is_new ? a + 300 : a, 1); }},
       {"other buffers, with the same true edge",
        [&](cudaStream_t stream, bool is_new) {
          stir(slow(stream), is_new ? c : a, 1);
          blend({stream}, is_new ? c : a, is_new ? d : b);
        }},
       {"an edge that is no longer needed",
        [&](cudaStream_t stream, bool is_new) {
          stir(slow(stream), a, 1);
          blend({stream}, is_new ? c : a, b);
        }},
       {"pointers in a struct",
        [&](cudaStream_t stream, bool is_new) {
          combine({stream}, a, is_new ? c : b, is_new ? b : d);
        }},
       {"a kernel without PTX", [&](cudaStream_t stream, bool is_new) {
          without_ptx(stream, is_new ? b : a, is_new ? 2 : 1);
        }}});
}

TEST_F(UpdateGpu, MemsetsCopiesAndHostFunctionsTakeNewArguments) {
  constexpr std::size_t large_words = 1 << 17;  // Too many to be fused.
  Word* large = memory.device(large_words + 4);
  Word* pinned[] = {memory.pinned(), memory.pinned(), memory.pinned()};
  HostWork old_work{pinned[0], pinned[1]};
  HostWork new_work{pinned[0], pinned[2]};
  expect_updated(
      {{"a small memset",
        [&](cudaStream_t stream, bool is_new) {
          add_elements_memset(stream, is_new ? b + 4 : a, is_new ? 0x1234 : 0x5678, 2, 64);
        }},
       {"a large memset",
        [&](cudaStream_t stream, bool is_new) {
          add_elements_memset(stream, is_new ? large + 4 : large, is_new ? 2 : 1, 4, large_words);
        }},
       {"a small copy", [&](cudaStream_t stream,
                            bool is_new) { add_copy(stream, is_new ? c : a, is_new ? d : b); }},
       {"a download",
        [&](cudaStream_t stream, bool is_new) {
          add_copy(stream, is_new ? b : a, pinned[is_new ? 1 : 0]);
        }},
       {"a host function", [&](cudaStream_t stream, bool is_new) {
          add_host_function(stream, is_new ? new_work : old_work);
        }}});
}

TEST_F(UpdateGpu, ChildGraphsTakeNewArguments) {
  expect_updated({{"a grandchild", [&](cudaStream_t stream, bool is_new) {
                     const Graph grandchild = graph_of(
                         [&](cudaStream_t inner) { stir(slow(inner), is_new ? c : a, 1); });
                     const Graph child = graph_of([&](cudaStream_t inner) {
                       add_child(inner, grandchild.get());
                       blend({inner}, is_new ? c : a, b);
                     });
                     add_child(stream, child.get());
                   }}});
}

TEST_F(UpdateGpu, AGraphThatAllocatesTakesNewArguments) {
  if (!has_memory_pools()) GTEST_SKIP() << "this GPU has no allocation nodes";
  expect_updated({{"a temporary",
                   [&](cudaStream_t stream, bool is_new) {
                     add_temporary(stream, [&](Word* temporary) {
                       assign({stream}, is_new ? c : a, temporary);
                       stir({stream, 512, 500}, is_new ? temporary + 8 : temporary, 1);
                       blend({stream}, temporary, b);
                     });
                   }}},
                 some_knowledge);
}

TEST_F(UpdateGpu, AnUnchangedResultIsUpdatedToo) {
  const Graph graph = graph_of([&](cudaStream_t stream) { stir({stream}, a, 1); });
  const Graph recaptured = graph_of([&](cudaStream_t stream) { stir({stream}, b, 2); });
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  ASSERT_FALSE(is_changed(result));
  const Exec exec = instantiate(result.graph());
  EXPECT_TRUE(updates(result, exec, recaptured));
  const Snapshot want = run(recaptured.get());
  EXPECT_EQ(differences(run(exec), want), "");
  expect_refused(graph, result, among_others(0));
}

TEST_F(UpdateGpu, EachInstanceHasArgumentsOfItsOwn) {
  const Graph graphs[] = {among_others(0), among_others(1), among_others(2)};
  const OptimizedGraph result = optimize(graphs[0].get(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  const Exec instances[] = {instantiate(result.graph()), instantiate(result.graph())};
  std::size_t held[] = {0, 0};
  // Each step would be skipped by an update that remembered only the last arguments that it saw.
  for (const auto& [instance, graph] : {std::pair(0, 1), {1, 1}, {0, 0}, {1, 0}, {1, 2}, {0, 2}}) {
    SCOPED_TRACE(testing::Message() << "instance " << instance << " takes graph " << graph);
    EXPECT_TRUE(updates(result, instances[instance], graphs[graph]));
    held[instance] = graph;
    for (int i = 0; i < 2; ++i) {
      const Snapshot want = run(graphs[held[i]].get());
      EXPECT_EQ(differences(run(instances[i]), want), "");
    }
  }
}

TEST_F(UpdateGpu, ItDoesNotWaitForQueuedLaunchesWhichKeepTheirArguments) {
  const Graph graph = among_others(0);
  const Graph recaptured = among_others(1);
  memory.reset();
  replay(instantiate(graph.get()), 2);
  replay(instantiate(recaptured.get()), 1);
  const Snapshot want = memory.snapshot();

  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  const Exec exec = instantiate(result.graph());
  replay(exec, 1);  // A first launch may wait for the GPU.
  memory.reset();
  {
    const StreamGate gate;
    replay(exec, 2);
    EXPECT_TRUE(updates(result, exec, recaptured));
    EXPECT_FALSE(gate.is_open());
    replay(exec, 1);
  }
  EXPECT_EQ(differences(memory.snapshot(), want), "");
}

TEST_F(UpdateGpu, AnotherShapeIsRefused) {
  expect_refused(
      {{"one node more",
        [&](cudaStream_t stream, bool is_new) {
          if (is_new) stir({stream}, a, 1);
        }},
       {"one node fewer",
        [&](cudaStream_t stream, bool is_new) {
          if (!is_new) stir({stream}, a, 1);
        }},
       {"another kernel",
        [&](cudaStream_t stream, bool is_new) { (is_new ? assign : blend)({stream}, a, b); }},
       {"another priority",
        [&](cudaStream_t stream, bool is_new) {
          stir_with_priority({stream}, is_new ? highest_priority() : 0, a);
        }},
       {"another grid", [&](cudaStream_t stream,
                            bool is_new) { stir({stream, 128, is_new ? 1024U : 512U}, a, 1); }},
       {"another block",
        [&](cudaStream_t stream, bool is_new) { stir({stream, is_new ? 64U : 128U, 64}, a, 1); }}});
}

TEST_F(UpdateGpu, AnotherEdgeIsRefused) {
  // Both have as many edges: the last kernel follows the first fork, or the second.
  const auto forked = [&](std::size_t last_lane) {
    Capture capture(2);
    for (std::size_t i = 0; i < others.size(); ++i) {
      stir({capture.stream(i < 16 ? 0 : 1)}, others[i], last_lane + i);
    }
    stir({capture.stream(last_lane)}, a, 1);
    return capture.end();
  };
  const Graph graph = forked(0);
  const OptimizedGraph result = optimize(graph.get(), options_for(Knowledge::named));
  EXPECT_TRUE(is_changed(result));
  expect_refused(graph, result, forked(1));
}

TEST_F(UpdateGpu, PointersThatNeedADroppedEdgeAreRefused) {
  Word* unnamed = memory.unnamed();
  const Word* places = memory.permutation();
  expect_refused(
      {{"a read of an earlier write",
        [&](cudaStream_t stream, bool is_new) { blend({stream}, is_new ? others.front() : a, b); }},
       {"a read before a later write",
        [&](cudaStream_t stream, bool is_new) { blend({stream}, is_new ? others.back() : a, b); }},
       {"a memset",
        [&](cudaStream_t stream, bool is_new) { add_memset(stream, is_new ? others.front() : a); }},
       {"a copy",
        [&](cudaStream_t stream, bool is_new) { add_copy(stream, is_new ? others.back() : a, b); }},
       {"a scatter to memory without a promise", [&](cudaStream_t stream, bool is_new) {
          scatter({stream}, places, is_new ? unnamed : a);
        }}});
}

TEST_F(UpdateGpu, ADeclaredNodeMustKeepItsArguments) {
  GraphOptions options = options_for(Knowledge::named);
  const Graph graph = among_others(0, [&](cudaStream_t stream) {
    options.declarations = {{.nodes = captured_nodes(stream, [&] { without_ptx(stream, a, 1); }),
                             .writes = {{a, array_bytes}}}};
  });
  const auto recaptured = [&](Word* data, Word salt) {
    return among_others(1, [&](cudaStream_t stream) { without_ptx(stream, data, salt); });
  };
  const OptimizedGraph result = optimize(graph.get(), options);
  EXPECT_TRUE(is_changed(result));
  expect_refused(graph, result, recaptured(b, 1));
  expect_refused(graph, result, recaptured(a, 2));

  const Exec exec = instantiate(result.graph());
  EXPECT_TRUE(updates(result, exec, recaptured(a, 1)));
  const Snapshot want = run(recaptured(a, 1).get());
  EXPECT_EQ(differences(run(exec), want), "");
}

}  // namespace
}  // namespace fatkernel::test
