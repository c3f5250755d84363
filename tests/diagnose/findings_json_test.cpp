#include "harness/report/findings_json.hpp"

#include <gmock/gmock.h>

#include "tests/support/rows.hpp"

namespace fatkernel::test {
namespace {

TEST(FindingsJson, GoBackToTheirOwnRowsWhateverTheNames) {
  const Row plain = timed_row("</script>,\"=a\"\n\xff", "fat", 5);
  Row cold = plain;
  cold.cache = Cache::cold;
  Tables read = {{"mixes", {plain, cold}}, {"study", {plain}}};
  Tables written = read;
  written["mixes"][1].findings = {
      {"long-tail", "A long tail", Basis::measured, "scale<float> \"runs\" on.", "Split it."},
      {"registers", "Registers are full", Basis::modelled}};
  parse_findings(format_findings(written), read);
  EXPECT_THAT(read["mixes"][0].findings, testing::IsEmpty());
  EXPECT_EQ(read["mixes"][1].findings, written["mixes"][1].findings);
  EXPECT_THAT(read["study"][0].findings, testing::IsEmpty());
}

TEST(FindingsJson, ARowThatWasRenamedOrLostItsTimeGetsNone) {
  Row row = timed_row("m", "fat", 5);
  row.findings = {{"unclear", "Unclear"}};
  for (const Row& edited : {timed_row("n", "fat", 5), untimed_row("m", "fat", Status::wrong, "")}) {
    Tables read = {{"mixes", {edited}}};
    parse_findings(format_findings({{"mixes", {row}}}), read);
    EXPECT_THAT(read["mixes"][0].findings, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace fatkernel::test
