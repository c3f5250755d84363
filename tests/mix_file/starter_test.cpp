#include "harness/import/mix_file/starter.hpp"

#include <string>

#include <gmock/gmock.h>

#include "harness/import/mix_file/mix_file.hpp"
#include "harness/store/files.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel {
namespace {

using testing::HasSubstr;

constexpr const char* header = ".version 9.0\n.target sm_90\n.address_size 64\n";

constexpr const char* source = R"(#include <cuda_fp16.h>
#include "real.h"
struct Empty {};
struct Box { int a; double b; };
enum class Mode : char { on };
__constant__ float weights[3];
__constant__ float gain = 2;
__global__ void __launch_bounds__(64) every(const float4* in, real* out, const Box* boxes, char, bool,
                                            __half, Mode, Empty, Box, void (*)(int), size_t) {
  extern __shared__ float tile[];
  *out = tile[threadIdx.x] * weights[0] * gain;
}
extern "C" __global__ void null(float* out, long n) { *out = n; }
__global__ void __cluster_dims__(3, 2) clustered() {}
static __global__ void twin() {}
void host() { twin<<<1, 1>>>(); }
namespace a { template <class T> __global__ void scale(T*) {} }
namespace b { template <class T> __global__ void scale(T*) {} }
)";

TEST(Starter, IsAValidMixFileFromAnotherFolder) {
  const test::ScratchFolder folder;
  const std::string odd = "null: [a], \"b\" #ü.ptx";
  write_files({{folder.path() / "a.cu", source},
               {folder.path() / "include/real.h", "using real = REAL;"},
               {folder.path() / odd,
                std::string(header).append(".entry _Z4twinv() .reqntid 8, 4, 1 { ret; }")}});
  const auto path = folder.path() / "mixes/mix.yaml";
  const Starter starter =
      make_starter({.files = {"a.cu", odd},
                    .nvcc_flags = {"-Iinclude", "-DREAL=double", "-DNOTE=\"a: #b\""},
                    .folder = folder.path(),
                    .wanted = {{"a::scale<real>"}},
                    .compute_capability = 90},
                   path);
  EXPECT_THAT(starter.listing, HasSubstr("  a::scale<double>(double*)\n"));
  EXPECT_THAT(starter.listing, HasSubstr("such as 'b::scale<float>'\n"));
  for (const char* part :
       {"every_0: {type: f32, size: n * 4, init: random}",
        "every_1: {type: f64, size: n, init: random}", "block: 64\n    shared: 512",
        "block: [8, 4]", "# float4 const*", "- null_0", "# Box; any pointers in it are null",
        "4 bytes) has a value from its source", "#   \"weights\":"}) {
    EXPECT_THAT(starter.mix, HasSubstr(part));
  }

  write_files({{path, starter.mix}});
  const MixFile loaded = load_mix_file(path, {.device = nominal_h100()});
  EXPECT_EQ(loaded.entries.size(), 6U);
  EXPECT_EQ(loaded.kernels.places.size(), 6U);
}

TEST(Starter, FillsBuffersWhosePointersAreNotConst) {
  const test::ScratchFolder folder;
  write_files({{folder.path() / "a.cu", R"(struct Body { float place, speed; };
__global__ void step(float* x, float* y, Body* bodies) { *y += *x * bodies->speed; }
)"}});
  const auto path = folder.path() / "mix.yaml";
  const SourceRequest request{.files = {"a.cu"}, .folder = folder.path(), .compute_capability = 90};
  write_files({{path, make_starter(request, path).mix}});

  const MixFile loaded = load_mix_file(path, {.device = nominal_h100()});
  ASSERT_EQ(loaded.mix.buffers.size(), 3U);
  EXPECT_EQ(loaded.mix.buffers[0].init.kind, Init::Kind::random);
  EXPECT_EQ(loaded.mix.buffers[1].init.kind, Init::Kind::random);
  EXPECT_EQ(loaded.mix.buffers[2].init.kind, Init::Kind::constant);
  EXPECT_THAT(loaded.warnings, testing::IsEmpty());
}

TEST(Starter, SuggestsInstancesThatCompile) {
  const test::ScratchFolder folder;
  write_files({{folder.path() / "a.cu", R"(#include <concepts>
#include <type_traits>
namespace ns {
enum class Mode : char { fast, slow };
typedef enum { red, green } Colour;
template <Mode M, Colour C, class T, T N> __global__ void kinds(T*) {}
}
using Index = long;
template <std::integral T, auto V, Index I, int... Rest> __global__ void counts(T*) {}
template <class T = float, class = std::enable_if_t<std::is_same_v<T, float>>>
__global__ void defaults(T*) {}
template <typename T, unsigned int B, bool F, std::size_t S, int D = 4> __global__ void mixed(T*) {}
template <int, int> __global__ void tile(float*) {}
__global__ void plain() {})"}});
  SourceRequest request{.files = {"a.cu"},
                        .nvcc_flags = {"-std=c++20"},
                        .folder = folder.path(),
                        .compute_capability = 90};
  const std::string listing = make_starter(request, "mix.yaml").listing;
  for (const std::string instance :
       {"counts<int, 16, Index(1), 16>", "defaults<>", "mixed<float, 16, true, 16>",
        "ns::kinds<ns::Mode::fast, ns::Colour::red, int, 16>", "tile<16, 16>"}) {
    EXPECT_THAT(listing, HasSubstr('\'' + instance + '\''));
    request.wanted.push_back({instance});
  }
  EXPECT_EQ(Sources(request).kernels().size(), 6U);
}

TEST(Starter, NumbersNamesakesWithoutTakingAnotherKernelsName) {
  const test::ScratchFolder folder;
  std::string ptx = header;
  for (const std::string entry : {"_Z7kernel8v", "_Z7kernel8i", "_Z7kernel8f", "kernel8_3"}) {
    ptx += ".entry " + entry + "() { ret; }\n";
  }
  write_files({{folder.path() / "a.ptx", ptx}});
  const auto path = folder.path() / "mix.yaml";
  const SourceRequest request{
      .files = {"a.ptx"}, .folder = folder.path(), .compute_capability = 90};
  write_files({{path, make_starter(request, path).mix}});
  std::vector<std::string> names;
  for (const Entry& entry : load_mix_file(path, {.device = nominal_h100()}).entries) {
    names.push_back(entry.name);
  }
  EXPECT_THAT(names, testing::ElementsAre("kernel8", "kernel8_2", "kernel8_4", "kernel8_3"));
}

TEST(Starter, NeedsAKernelAndEveryOneThatIsAskedFor) {
  const test::ScratchFolder folder;
  write_files({{folder.path() / "a.ptx", header}});
  SourceRequest request{.files = {"a.ptx"}, .folder = folder.path(), .compute_capability = 90};
  const auto make = [&] { return make_starter(request, "mix.yaml"); };
  EXPECT_THAT(make, test::throws<InputError>("the sources have no kernel"));
  request.wanted = {{"f<int>"}};
  EXPECT_THAT(make, test::throws<InputError>("there is no kernel \"f<int>\""));
}

}  // namespace
}  // namespace fatkernel
