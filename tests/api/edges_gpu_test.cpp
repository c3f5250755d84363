// Which edges go and which stay. Where one must stay, the earlier node is slow, so that the later
// would overtake it.
#include <functional>

#include <fmt/core.h>

#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

using Queue = std::function<void(const Launch&)>;

struct Hazard {
  std::string name;
  Queue earlier;
  Queue later;
};

class EdgesGpu : public GraphTest {
 protected:
  void SetUp() override {
    GraphTest::SetUp();
    if (IsSkipped()) return;
    a = memory.device();
    b = memory.device();
    c = memory.device();
    others.resize(48);
    for (Word*& other : others) other = memory.device();
  }

  /// On one stream, with independent kernels before, between and after the two.
  void expect_order_kept(const std::vector<Hazard>& hazards, Knowledge knowledge) {
    SCOPED_TRACE(knowledge);
    for (const Hazard& hazard : hazards) {
      SCOPED_TRACE(hazard.name);
      Capture capture;
      for (std::size_t i = 0; i < others.size(); ++i) {
        if (i == 16) hazard.earlier(slow(capture.stream()));
        if (i == 32) hazard.later({capture.stream()});
        stir({capture.stream()}, others[i], i);
      }
      const OptimizedGraph result = optimize_and_check(capture.end(), options_for(knowledge));
      if (knowledge != Knowledge::none) {
        EXPECT_TRUE(is_changed(result));
      }
    }
  }

  void expect_order_kept(const std::vector<Hazard>& hazards) {
    for (const Knowledge knowledge : all_knowledge) expect_order_kept(hazards, knowledge);
  }

  static Queue updating(Word* data) {
    return [=](const Launch& launch) { stir(launch, data, 1); };
  }
  static Queue reading(const Word* in, Word* out) {
    return [=](const Launch& launch) { blend(launch, in, out); };
  }
  static Queue overwriting(const Word* in, Word* out) {
    return [=](const Launch& launch) { assign(launch, in, out); };
  }
  static Queue updating_top_half(Word* data) {
    return [=](Launch launch) {
      launch.size = array_words / 2;
      stir(launch, data + launch.size, 1);
    };
  }

  Word* a = nullptr;
  Word* b = nullptr;
  Word* c = nullptr;
  std::vector<Word*> others;
};

TEST_F(EdgesGpu, KernelsThatShareOnlyTheirInputsAreFusedAcrossOneStream) {
  Capture capture;
  const Launch launch{capture.stream()};
  for (unsigned i = 0; i < 16; ++i) {
    stir(launch, memory.device(), i);
    blend(launch, a, memory.device());
    combine(launch, a, b, memory.device());
    gather(launch, b, c, memory.device());
  }
  const Graph graph = capture.end();
  for (const Knowledge knowledge : some_knowledge) {
    SCOPED_TRACE(knowledge);
    const OptimizedGraph result = optimize_and_check(graph, options_for(knowledge));
    EXPECT_TRUE(is_changed(result));
    EXPECT_TRUE(has_at_most(4, result));
  }
}

TEST_F(EdgesGpu, TrueEdgesBetweenKernelsStay) {
  const Queue gathering = [&](const Launch& launch) { gather(launch, a, b, c); };
  expect_order_kept({{"read after write", updating(a), reading(a, b)},
                     {"write after read", reading(a, b), updating(a)},
                     {"write after write", overwriting(a, c), overwriting(b, c)},
                     {"a pointer into the middle", updating_top_half(a), reading(a, b)},
                     {"a read of indices", updating(a), gathering},
                     {"a read at loaded indices", updating(b), gathering}});
}

TEST_F(EdgesGpu, PointersInAStructCount) {
  const Queue combining = [&](const Launch& launch) { combine(launch, a, b, c); };
  expect_order_kept({{"its first input", updating(a), combining},
                     {"its second input", combining, updating(b)},
                     {"its output", combining, reading(c, others.back())}});
}

TEST_F(EdgesGpu, CopiesAndMemsetsKeepTheirTrueEdges) {
  Word* pinned = memory.pinned();
  const auto copying = [](const Word* from, Word* to) -> Queue {
    return [=](const Launch& launch) { add_copy(launch.stream, from, to); };
  };
  const Queue filling = [&](const Launch& launch) { add_memset(launch.stream, a); };
  expect_order_kept({{"a copy's source", updating(a), copying(a, b)},
                     {"a copy's target", reading(a, b), copying(c, a)},
                     {"a download", updating(a), copying(a, pinned)},
                     {"after an upload", copying(pinned, a), updating(a)},
                     {"a memset", reading(a, b), filling}});
}

TEST_F(EdgesGpu, NodesWhoseAccessesAreHiddenKeepTheirPlace) {
  Word* const* table = memory.table({a, b});
  const Queue chasing = [&](const Launch& launch) { chase(launch, table, 0, 1); };
  HostWork work{memory.pinned(), memory.pinned()};
  const Queue on_host = [&](const Launch& launch) { add_host_function(launch.stream, work); };
  Word* variable = memory.variable(Variable::device);
  const Queue by_name = [&](const Launch& launch) { use_variable(launch, Variable::device, c); };
  expect_order_kept({{"before a loaded pointer is read through", updating(a), chasing},
                     {"after a loaded pointer is written through", chasing, updating(b)},
                     {"before a host function", updating(work.out), on_host},
                     {"after a host function", on_host, updating(work.out)},
                     {"a variable by address, then by name", updating(variable), by_name},
                     {"a variable by name, then by address", by_name, updating(variable)}});
}

TEST_F(EdgesGpu, APointerOutsideTheNamedBuffersKeepsItsTrueEdges) {
  Word* unnamed = memory.unnamed();
  expect_order_kept({{"the same pointer", updating(unnamed), reading(unnamed, b)},
                     {"another pointer", reading(unnamed, b), updating_top_half(unnamed)}},
                    Knowledge::named);
}

TEST_F(EdgesGpu, WithoutKnowledgeAKernelMayLeaveItsAllocation) {
  const Queue straying = [&](const Launch& launch) { stray(launch, c, a); };
  expect_order_kept({{"earlier", straying, updating(a)}, {"later", updating(a), straying}},
                    Knowledge::none);
}

TEST_F(EdgesGpu, SlicesOfOneAllocationStayAsIndependentAsTheUserMadeOrNamedThem) {
  constexpr unsigned slices = 32;
  Word* whole = memory.device(slices * array_words);
  const auto capture_on = [&](std::size_t lanes) {
    Capture capture(lanes);
    for (unsigned i = 0; i < slices; ++i) {
      stir({capture.stream(i % lanes)}, whole + (i * array_words), i);
    }
    return capture.end();
  };

  const Graph parallel = capture_on(slices);
  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    EXPECT_TRUE(has_at_most(4, optimize_and_check(parallel, options_for(knowledge))));
  }

  GraphOptions options = options_for(Knowledge::none);
  for (unsigned i = 0; i < slices; ++i) {
    options.buffers.push_back({whole + (i * array_words), array_bytes, fmt::format("slice{}", i)});
  }
  EXPECT_TRUE(has_at_most(4, optimize_and_check(capture_on(1), options)));
}

TEST_F(EdgesGpu, NamedSlicesOfANamedPoolWaitOnlyForASweepOfIt) {
  constexpr unsigned slices = 32;
  Word* pool = memory.device(slices * array_words);
  const Graph graph = graph_of([&](cudaStream_t stream) {
    const auto stir_slices = [&](const Launch& launch) {
      // A pointer to the first slice would count as one to the pool.
      for (unsigned i = 1; i < slices; ++i) stir(launch, pool + (i * array_words), i);
    };
    stir_slices(slow(stream));
    stir({.stream = stream, .size = slices * array_words, .delay = 100}, pool, 0);
    stir_slices({stream});
  });
  for (GraphOptions options : {options_for(Knowledge::named), tuning_options()}) {
    for (unsigned i = 0; i < slices; ++i) {
      options.buffers.push_back({pool + (i * array_words), array_bytes, fmt::format("slice{}", i)});
    }
    const OptimizedGraph result = optimize_and_check(graph, options);
    EXPECT_TRUE(options.tune || has_at_most(6, result)) << result.account().text;
  }
}

TEST_F(EdgesGpu, APrintfKeepsItsKernelsEdgesOnlyIfTheArgumentsShowThatItRuns) {
  const auto optimized_with = [&](unsigned capacity) {
    const Graph graph = graph_of([&](cudaStream_t stream) {
      for (Word* other : others) stir_checked({stream, 32, 32}, other, capacity);
    });
    return optimize_and_check(graph, options_for(Knowledge::named));
  };
  EXPECT_TRUE(has_at_most(4, optimized_with(array_words)));
  const OptimizedGraph printing = optimized_with(0);
  EXPECT_TRUE(depth_of(printing.graph()) == others.size() || mentions(printing, "block chain"))
      << printing.account().text;
}

}  // namespace
}  // namespace fatkernel::test
