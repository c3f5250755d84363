// Small memsets and copies, which are fused like kernels.
#include "tests/api/graph_test.hpp"

namespace fatkernel::test {
namespace {

class CopiesGpu : public GraphTest {
 protected:
  static constexpr Word pattern = 0x89abcdef;

  /// An address in a new array. The bytes around what is written there must stay as they are.
  char* at(std::size_t offset_bytes, std::size_t words = array_words) {
    return reinterpret_cast<char*>(memory.device(words)) + offset_bytes;
  }

  static void expect_left(const OptimizedGraph& result, std::size_t memsets, std::size_t copies) {
    SCOPED_TRACE(result.account().text);
    EXPECT_TRUE(result.account().changed);
    EXPECT_EQ(nodes_of(result.graph(), cudaGraphNodeTypeMemset).size(), memsets);
    EXPECT_EQ(nodes_of(result.graph(), cudaGraphNodeTypeMemcpy).size(), copies);
  }

  void expect_all_fused(const Graph& graph) {
    for (const Knowledge knowledge : some_knowledge) {
      SCOPED_TRACE(knowledge);
      const OptimizedGraph result = optimize_and_check(graph, options_for(knowledge));
      EXPECT_TRUE(has_at_most(4, result));
      expect_left(result, 0, 0);
    }
  }
};

TEST_F(CopiesGpu, MemsetsOfEveryElementSizeAddressAndLengthAreFused) {
  expect_all_fused(graph_of([&](cudaStream_t stream) {
    for (const unsigned element_bytes : {1, 2, 4}) {
      for (const std::size_t skipped : {0, 1, 2, 4, 16}) {
        for (const std::size_t count : {1, 6, 16, 1001}) {
          add_elements_memset(stream, at(skipped * element_bytes), pattern, element_bytes, count);
        }
      }
    }
  }));
}

TEST_F(CopiesGpu, CopiesOfEveryAddressAndLengthAreFused) {
  const char* source = at(0);
  expect_all_fused(graph_of([&](cudaStream_t stream) {
    for (const std::size_t from : {1, 2, 4, 16}) {
      for (const std::size_t to : {0, 3, 6, 12}) {
        for (const std::size_t bytes : {1, 6, 20, 4000}) {
          add_copy(stream, source + from, at(to), bytes);
        }
      }
    }
  }));
}

TEST_F(CopiesGpu, OneUnitPastTheLimitIsNotFused) {
  constexpr std::size_t max_units = 16'384;
  constexpr std::size_t words = 5 * max_units;
  const char* source = at(0, words);
  for (const std::size_t units : {max_units, max_units + 1}) {
    SCOPED_TRACE(testing::Message() << units << " units");
    const Graph graph = graph_of([&](cudaStream_t stream) {
      add_independent(stream, 48);
      // The offset allows no wider unit.
      for (const std::size_t unit_bytes : {1, 2, 4, 16}) {
        add_elements_memset(stream, at(unit_bytes, words), pattern, 1, units * unit_bytes);
        add_copy(stream, source, at(unit_bytes, words), units * unit_bytes);
      }
    });
    const std::size_t left = units == max_units ? 0 : 4;
    expect_left(optimize_and_check(graph, options_for(Knowledge::named)), left, left);
  }
}

TEST_F(CopiesGpu, ThoseOfManagedOrHostMemoryAreNotFused) {
  const Graph graph = graph_of([&](cudaStream_t stream) {
    add_independent(stream, 48);
    add_memset(stream, memory.managed());
    add_copy(stream, memory.managed(), memory.device());
    add_copy(stream, memory.device(), memory.managed());
    add_copy(stream, memory.pinned(), memory.device());
    add_copy(stream, memory.device(), memory.pinned());
  });
  expect_left(optimize_and_check(graph, options_for(Knowledge::named)), 1, 4);
}

TEST_F(CopiesGpu, ThoseThatShareOneByteKeepTheirOrder) {
  const Graph graph = graph_of([&](cudaStream_t stream) {
    for (int i = 0; i < 8; ++i) {
      Word* data = memory.device();
      char* bytes = reinterpret_cast<char*>(data);
      stir(slow(stream), data, 1);
      add_elements_memset(stream, bytes + 1, 0, 1, 1000);
      add_elements_memset(stream, bytes + 1000, pattern, 1, 1000);
      add_elements_memset(stream, bytes + 1999, 0, 1, 2);
      add_copy(stream, bytes + 2000, bytes + 3001, 7);
      blend({stream}, data, memory.device());
    }
  });
  for (const Knowledge knowledge : all_knowledge) {
    SCOPED_TRACE(knowledge);
    optimize_and_check(graph, options_for(knowledge));
  }
}

TEST_F(CopiesGpu, ConsecutiveMemsetsToZeroMergeWithoutPromises) {
  Word* data = memory.device();
  const Graph graph = graph_of([&](cudaStream_t stream) {
    stir(slow(stream), data, 1);
    for (std::size_t i = 0; i < 32; ++i) {
      add_elements_memset(stream, at(i), 0, 1, i + 1);
      add_elements_memset(stream, data + (3 * i), 0, sizeof(Word), 4);  // Each overlaps the last.
    }
    blend({stream}, data, memory.device());
  });
  EXPECT_TRUE(has_at_most(6, optimize_and_check(graph, options_for(Knowledge::none))));
}

}  // namespace
}  // namespace fatkernel::test
