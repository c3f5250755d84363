// Where kernels' PTX comes from, and what happens if it is missing, ambiguous or stale.
#include <fstream>
#include <functional>

#include <fmt/core.h>

#include "tests/api/graph_test.hpp"
#include "tests/support/scratch_folder.hpp"

namespace fatkernel::test {
namespace {

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

std::string missing_ptx() {
  constexpr const char* text =
#include "tests/api/without_ptx.ptx.inc"
      ;
  return replaced(text, "sm_75", fmt::format("sm_{}", without_ptx_architecture()));
}

class PtxGpu : public GraphTest {
 protected:
  Graph independent(const std::function<void(cudaStream_t, Word*)>& queue) {
    Capture capture;
    for (int i = 0; i < 40; ++i) queue(capture.stream(), memory.device());
    return capture.end();
  }

  Graph kernels_without_ptx() {
    return independent([](cudaStream_t stream, Word* data) { without_ptx(stream, data, 1); });
  }

  [[nodiscard]] GraphOptions without_searching() const {
    GraphOptions options = options_for(Knowledge::named);
    options.search_binaries = false;
    return options;
  }

  void expect_unfused(const Graph& graph, const GraphOptions& options, const std::string& kernel,
                      const std::string& advice) {
    const OptimizedGraph result = optimize_and_check(graph, options);
    EXPECT_EQ(nodes_of(result.graph()).size(), nodes_of(graph.get()).size())
        << result.account().text;
    EXPECT_TRUE(mentions(result, kernel));
    EXPECT_TRUE(mentions(result, advice));
  }

  ScratchFolder folder;
};

TEST_F(PtxGpu, EmbeddedPtxNeedsNoSearch) {
  const Graph graph = independent_kernels(40);
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, without_searching())));
}

TEST_F(PtxGpu, MissingPtxIsExplainedAndCanBeGivenAsTextOrAsAFile) {
  const Graph graph = kernels_without_ptx();
  expect_unfused(graph, options_for(Knowledge::named), "without_ptx_kernel", "fatkernel_embed_ptx");

  GraphOptions with_text = without_searching();
  with_text.ptx_texts = {missing_ptx()};
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, with_text)));

  GraphOptions with_file = without_searching();
  with_file.ptx_files = {folder.path() / "kernel.ptx"};
  std::ofstream(with_file.ptx_files[0]) << missing_ptx();
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, with_file)));

  expect_unfused(graph, without_searching(), "without_ptx_kernel", "fatkernel_embed_ptx");
}

TEST_F(PtxGpu, CuobjdumpFindsPtxInTheProgram) {
  if (folder.run("command -v cuobjdump").exit_code != 0) GTEST_SKIP() << "no cuobjdump on PATH";
  const Graph graph = independent(with_ptx);
  expect_unfused(graph, without_searching(), "test::with_ptx_kernel", "fatkernel_embed_ptx");
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, options_for(Knowledge::named))));
}

TEST_F(PtxGpu, StaticKernelsOfOneNameStayUnfused) {
  const Graph graph = independent([](cudaStream_t stream, Word* data) {
    first_twin(stream, data);
    second_twin(stream, data);
  });
  expect_unfused(graph, options_for(Knowledge::named), "test::twin", "ambiguous");
}

TEST_F(PtxGpu, StalePtxIsNoticedWithoutRunningAnything) {
  GraphOptions options = without_searching();
  options.ptx_texts = {replaced(missing_ptx(), "69069", "69061")};
  expect_unfused(kernels_without_ptx(), options, "without_ptx_kernel", "that PTX is stale");
}

TEST_F(PtxGpu, AModuleThatIsLoadedAtRunTimeGetsOnlyPtxThatIsGivenForIt) {
  // The program has a kernel of the same name and parameters, alone in its file too.
  const std::string text = replaced(missing_ptx(), "69069", "69061");
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading a module");
  const std::shared_ptr<CUlib_st> owner(library, cudaLibraryUnload);
  check(cudaLibraryGetKernel(&kernel, library, "without_ptx_kernel"), "finding its kernel");
  const Graph graph = independent([&](cudaStream_t stream, Word* data) {
    Word salt = 1;
    void* arguments[] = {static_cast<void*>(&data), &salt};
    check(cudaLaunchKernel(kernel, 1, 128, arguments, 0, stream), "launching it");
  });
  GraphOptions options = options_for(Knowledge::named);
  expect_unfused(graph, options, "without_ptx_kernel", "no PTX for it was found");
  options.ptx_texts = {text};
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, options)));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

/// As Triton writes it: the strings are plain arrays, where nvcc would name them $str.
TEST_F(PtxGpu, AnAssertWithItsStringsInVariablesCostsNothing) {
  const std::string text = R"(
.version 8.0
.target sm_75
.address_size 64
.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
.global .align 1 .b8 assertMessage_0[4] = {98, 97, 100};
.global .align 1 .b8 assertFile_0[2] = {102};
.visible .entry asserting(.param .u64 data, .param .u32 limit)
{
  .reg .pred %p;
  .reg .b32 %r<4>;
  .reg .b64 %rd<8>;
  ld.param.u64 %rd1, [data];
  ld.param.u32 %r1, [limit];
  mov.u32 %r2, %tid.x;
  setp.lt.u32 %p, %r2, %r1;
  @%p bra good;
  mov.u64 %rd2, assertMessage_0;
  cvta.global.u64 %rd3, %rd2;
  mov.u64 %rd4, assertFile_0;
  cvta.global.u64 %rd5, %rd4;
  {
  .param .b64 param0;
  .param .b64 param1;
  .param .b32 param2;
  .param .b64 param3;
  .param .b64 param4;
  st.param.b64 [param0], %rd3;
  st.param.b64 [param1], %rd5;
  st.param.b32 [param2], 1;
  st.param.b64 [param3], %rd5;
  st.param.b64 [param4], 1;
  call.uni __assertfail, (param0, param1, param2, param3, param4);
  }
good:
  mad.wide.u32 %rd6, %r2, 4, %rd1;
  ld.global.u32 %r3, [%rd6];
  mad.lo.u32 %r3, %r3, 5, %r2;
  st.global.u32 [%rd6], %r3;
  ret;
})";
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading a module");
  const std::shared_ptr<CUlib_st> owner(library, cudaLibraryUnload);
  check(cudaLibraryGetKernel(&kernel, library, "asserting"), "finding its kernel");
  const Graph graph = independent([&](cudaStream_t stream, Word* data) {
    Word limit = 128;
    void* arguments[] = {static_cast<void*>(&data), &limit};
    check(cudaLaunchKernel(kernel, 1, 128, arguments, 0, stream), "launching it");
  });
  GraphOptions options = options_for(Knowledge::named);
  options.ptx_texts = {text};
  EXPECT_TRUE(has_at_most(4, optimize_and_check(graph, options)));
}

}  // namespace
}  // namespace fatkernel::test
