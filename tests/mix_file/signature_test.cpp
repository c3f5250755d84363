#include <string>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {
namespace {

using testing::ElementsAre;

/// `types` are those in the PTX, where "8" is a struct of 8 bytes.
std::vector<KernelParameter> parameters(const std::string& entry, std::vector<std::string> types) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    types[i] = types[i].starts_with('.')
                   ? fmt::format(".param {} p{}", types[i], i)
                   : fmt::format(".param .align {0} .b8 p{1}[{0}]", types[i], i);
  }
  const std::string text =
      fmt::format(".version 9.0\n.target sm_90\n.address_size 64\n.entry {}({}) {{ ret; }}", entry,
                  fmt::join(types, ", "));
  return parameters_of(ptx::parse("test", text).functions.at(0));
}

std::vector<std::string> described(const std::string& entry,
                                   const std::vector<std::string>& types) {
  constexpr const char* kinds[] = {"pointer", "scalar", "boolean", "integer", "aggregate"};
  std::vector<std::string> texts;
  for (const KernelParameter& parameter : parameters(entry, types)) {
    std::string& text = texts.emplace_back(kinds[static_cast<int>(parameter.kind)]);
    if (parameter.type) text += fmt::format(" {}", name_of(*parameter.type));
    if (parameter.pointee_elements != 1) text += fmt::format(" x{}", parameter.pointee_elements);
  }
  return texts;
}

TEST(Signature, KnowsNumbers) {
  EXPECT_THAT(described("_Z1fahbslyd6__half13__nv_bfloat16",
                        {".u8", ".u8", ".u8", ".u16", ".u64", ".u64", ".f64", "2", "2"}),
              ElementsAre("scalar i8", "scalar u8", "boolean u8", "scalar i16", "scalar i64",
                          "scalar u64", "scalar f64", "scalar f16", "scalar bf16"));
}

TEST(Signature, KnowsWhatPointersPointTo) {
  EXPECT_THAT(
      described("_Z1fPKfPViPK6float4P7__half2P14__nv_bfloat162PA4_A2_iPvPPdPFviiEPK4PairIiPiE",
                std::vector<std::string>(10, ".u64")),
      ElementsAre("pointer f32", "pointer i32", "pointer f32 x4", "pointer f16 x2",
                  "pointer bf16 x2", "pointer i32 x8", "pointer", "pointer", "pointer", "pointer"));
}

TEST(Signature, FallsBackOnThePtxForOtherTypes) {
  // An enum, an empty struct, a struct that holds a pointer, and a pointer to a data member.
  EXPECT_THAT(described("_Z1f4Mode5Empty3BoxIPiEM1Ai", {".u32", "1", "8", ".u64"}),
              ElementsAre("integer i32", "aggregate", "aggregate", "integer i64"));
  EXPECT_THAT(described("_Z1fIfEvN2TrIT_E4typeE", {".f32"}), ElementsAre("scalar f32"));
  EXPECT_THAT(described("f", {".u8", ".f32", ".u64", ".u64 .ptr .align 1", "16"}),
              ElementsAre("integer i8", "scalar f32", "integer i64", "pointer", "aggregate"));
}

TEST(Signature, HasThePlaceAndSpellingOfEachParameter) {
  const KernelParameter second = parameters("_Z1fcPKf", {".u8", ".u64"}).at(1);
  EXPECT_EQ(second.offset, 8U);
  EXPECT_EQ(second.bytes, 8U);
  EXPECT_EQ(second.spelling, "float const*");
}

}  // namespace
}  // namespace fatkernel
