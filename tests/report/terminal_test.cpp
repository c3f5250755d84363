#include "harness/report/terminal.hpp"

#include <gmock/gmock.h>

#include "harness/report/verdict.hpp"
#include "tests/support/rows.hpp"

namespace fatkernel::test {
namespace {

using testing::HasSubstr;

TEST(Verdict, RanksEveryStrategyAgainstTheWinner) {
  EXPECT_EQ(verdict({timed_row("m", "serial", 160), timed_row("m", "graph", 20),
                     timed_row("m", "fat", 8)}),
            "m: fat wins at 8.00 us; graph takes 2.50x as long, serial 20.0x");
  EXPECT_EQ(verdict({timed_row("m", "fat", 1234.4)}), "m: fat takes 1234 us");
}

TEST(Verdict, ADifferenceWithinTheNoiseIsATieAndALossIsPlain) {
  EXPECT_EQ(verdict({timed_row("m", "streams", 104, 3), timed_row("m", "graph", 100, 2),
                     timed_row("m", "fat", 160)}),
            "m: graph and streams tie at 100 us; fat takes 1.60x as long");
}

TEST(Verdict, SaysWhatWasUngatedWrongOrSkipped) {
  Row ungated = timed_row("m", "serial", 50);
  ungated.times.value().gated = false;
  ungated.cache = Cache::cold;
  EXPECT_EQ(verdict({ungated, untimed_row("m", "fat", Status::wrong, "")}),
            "m (cold): serial takes 50.0 us; timed without the gate: serial; WRONG OUTPUT: fat");
  EXPECT_EQ(verdict({untimed_row("m", "fat", Status::skipped, "")}), "m: skipped: fat");
}

TEST(Verdict, SaysWhenTheGateMadeAStrategySlower) {
  Row row = timed_row("m", "streams", 98);
  row.times.value().wall_us = 64;
  EXPECT_THAT(verdict({row}), HasSubstr("; faster in wall time than behind the gate: streams"));
}

TEST(Verdict, NamesAnotherWinnerInWallTimeAndLabelsTheFloor) {
  Row eager = timed_row("m", "streams", 10);
  eager.times.value().wall_us = 200;
  eager.floor_us = 4;
  EXPECT_THAT(
      verdict({eager, timed_row("m", "graph", 20)}),
      testing::EndsWith("; in wall time graph is fastest, at 27.0 us; modelled floor 4.00 us"));
}

TEST(Terminal, PutsAnExplanationUnderItsVerdictAndAStudysFiguresInColumns) {
  Row planned = timed_row("m", "auto", 5);
  planned.explanation = {"Fused all.", "1 launch."};
  Row framed = timed_row("robot", "fat", 5);
  framed.extras = {{"misses", 1234567}, {"p99_us", 28.34}};
  const std::string text = format_tables({{"mixes", {planned}}, {"frames", {framed}}});
  EXPECT_THAT(text, testing::EndsWith("us\n  auto: Fused all.\n        1 launch.\n"));
  EXPECT_THAT(
      text, testing::ContainsRegex("misses +p99_us +plan\nrobot +fat +5.00 +12.0 +1234567 +28.3 "));
}

TEST(Terminal, GroupsStrategiesByWhatLimitsThemAndGivesTheFastestsEvidence) {
  const Finding tail{"long-tail", "A long tail", Basis::measured, "Few SMs work.", "Split it."};
  const auto slots = [](const char* evidence) {
    return Finding{"block-slots", "Slots", Basis::modelled, evidence};
  };
  std::vector rows = {timed_row("m", "serial", 30), timed_row("m", "graph", 20),
                      timed_row("m", "fat", 10)};
  rows[0].findings = {slots("Of serial."), tail};
  rows[1].findings = {slots("Of graph.")};
  rows[2].findings = {{"unclear", "Unclear", Basis::measured, "No idea."}, tail};
  EXPECT_THAT(format_tables({{"mixes", rows}}),
              testing::EndsWith("serial 3.00x\n"
                                "  Unclear: fat\n"
                                "    No idea.\n"
                                "  A long tail (measured): fat\n"
                                "    Few SMs work.\n"
                                "    Remedy: Split it.\n"
                                "  Slots (modelled): graph and serial\n"
                                "    graph: Of graph.\n"));
}

TEST(Terminal, ShowsAStudysColumnsOfText) {
  Row row = timed_row("a", "x", 5);
  row.labels = {{"expected", "this"}, {"found", "that"}};
  EXPECT_THAT(format_tables({{"study", {row}}}),
              testing::ContainsRegex("expected +found +plan\na +x +5.00 +12.0 +this +that "));
}

TEST(Terminal, GivesMixesWithOtherColumnsATableOfTheirOwnAndPrintsEachNoteOnce) {
  std::vector rows = {timed_row("a", "x", 5), timed_row("a", "y", 5), timed_row("b", "x", 5)};
  rows[0].extras = {{"one", 1}, {"two", -0.001}};
  rows[2].extras = {{"three", 0.25}};
  rows[0].note = rows[1].note = "take care";
  EXPECT_EQ(format_tables({{"study", rows}}),
            "study  strategy  gpu_us  wall_us  one   two  plan\n"
            "a      x           5.00     12.0    1  0.00  a plan\n"
            "a      y           5.00     12.0             a plan\n\n"
            "study  strategy  gpu_us  wall_us  three  plan\n"
            "b      x           5.00     12.0   0.25  a plan\n"
            "study (a): take care\n");
}

TEST(Terminal, ShowsSweepsBrieflyThenMixesInFullAndEndsWithVerdicts) {
  Row point = timed_row("count", "fat", 5);
  point.params = "tasks=2";
  point.limit = "long-tail";
  Row rival = point;
  rival.strategy = "graph";
  rival.times.value().gated = false;
  const std::string text = format_tables(
      {{"mixes",
        {timed_row("m", "serial", 15), untimed_row("m", "fat", Status::wrong, "x[3] is 1")}},
       {"sweeps", {point, rival}}});
  EXPECT_THAT(text,
              testing::StartsWith("sweeps (gpu_us)   fat  graph  fastest\n"
                                  "count tasks=2    5.00  5.00*  fat = graph (long-tail)\n\n"));
  EXPECT_THAT(text,
              testing::ContainsRegex(
                  "\nm +serial +15.0 +14.0-17.0 +1.50 +22.0 +4.00 +2 +40 +30 +2.50 +-0.2 +a plan\n"
                  " +fat +wrong\n"));
  EXPECT_THAT(text, HasSubstr("\n* Ungated"));
  EXPECT_THAT(text, HasSubstr("\nm, fat: wrong: x[3] is 1\n"));
  EXPECT_THAT(text, testing::EndsWith("\nm: serial takes 15.0 us; WRONG OUTPUT: fat\n"));
}

TEST(Terminal, BothModesAndBothStartsAreSaid) {
  std::vector rows = {timed_row("trio", "fat", 96), timed_row("trio", "streams", 60)};
  rows[0].times->other_mode = {54, 45};
  rows[1].times->gated = false;
  rows[1].times->gated_us = 97;
  const std::string text = format_tables({{"mixes", rows}});
  EXPECT_THAT(text, HasSubstr("fat takes 96.0 us in 55% of its runs and 54.0 us in the others"));
  EXPECT_THAT(text,
              HasSubstr("streams takes 60.0 us when launched on an idle GPU and 97.0 us when"));
  EXPECT_THAT(text, AllOf(HasSubstr("60.0+"), Not(HasSubstr("could not queue"))));
}

}  // namespace
}  // namespace fatkernel::test
