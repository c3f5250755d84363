#include <gmock/gmock.h>

#include "harness/report/export/interface.hpp"

namespace fatkernel::exporting {
namespace {

using Options = std::vector<std::string>;

TEST(PortablePtx, RoundsOnlyWhatPtxasMightContract) {
  const std::string kept = " mul.lo.s32 a,b,c; add.rz.f32 a,b,c; atom.add.f32 a,[b],c; // add.f32";
  const std::string ptx = "{mul.f16 a,b,c;} @p add.ftz.f32 a,b,c; sub .f64 a,b,c;" + kept;
  for (const Options& options :
       {Options{"--fmad=false"}, {"-fmad=true", "-fmad=false"}, {"-O0"}, {"-g"}, {"-Ofc=max"}}) {
    EXPECT_EQ(portable_ptx(ptx, options),
              "{mul.rn.f16 a,b,c;} @p add.rn.ftz.f32 a,b,c; sub.rn .f64 a,b,c;" + kept);
  }
  for (const Options& options : {Options{}, {"--fmad=false", "--fmad=true"}, {"-O0", "-O2"}}) {
    EXPECT_EQ(portable_ptx(ptx, options), ptx);
  }
}

}  // namespace
}  // namespace fatkernel::exporting
