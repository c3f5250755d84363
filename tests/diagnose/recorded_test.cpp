// The rules, on the traces that an H100 left of mixes whose cause is known.
#include <map>

#include <gmock/gmock.h>

#include "harness/diagnose/diagnosis.hpp"
#include "harness/diagnose/facts_json.hpp"
#include "harness/report/stored_trace.hpp"

namespace fatkernel::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;

const std::map<std::string, std::pair<std::string, Basis>>& known_causes() {
  static const std::map<std::string, std::pair<std::string, Basis>> causes = {
      {"four_tiny", {"launch-bound", Basis::measured}},
      {"one_large", {"fills-gpu", Basis::measured}},  // Its trace just reaches useful_thread_share.
      {"tiny_blocks", {"block-slots", Basis::modelled}},
      {"many_registers", {"registers", Basis::modelled}},
      {"much_shared", {"shared-memory", Basis::modelled}},
      {"unlike_shared", {"carve-out", Basis::measured}},
      {"depth_first", {"hardware-queues", Basis::modelled}},
      {"one_stream", {"stream-order", Basis::measured}},
      {"reused_buffer", {"dependency-chain", Basis::measured}},
      {"long_task_last", {"long-tail", Basis::measured}},
      {"one_block_each", {"few-blocks", Basis::measured}},
      {"hungry_member", {"register-tax", Basis::measured}},
      {"wide_member", {"width-tax", Basis::measured}},
      {"many_passes", {"memory-bandwidth", Basis::modelled}},
      {"upload_first", {"copies", Basis::measured}}};
  return causes;
}

struct Recording {
  Recording(const char* table, const std::string& mix) {
    const std::filesystem::path folder = BUILD_DIR "/tests/diagnose/recorded";
    const Results results = read_results(folder);
    const std::vector<Row>& rows = results.tables.at(table);
    const Row& row = rows.at(std::ranges::find(rows, mix, &Row::mix) - rows.begin());
    facts = parse_facts(read_file(folder / "traces" / (stem_of(row) + ".facts.json")));
    trace = read_trace(folder, results, row).value().trace;
  }

  [[nodiscard]] std::vector<Finding> findings() const { return diagnose(facts, trace); }

  RunFacts facts;
  Trace trace;
};

TEST(RecordedDiagnosis, NamesEachKnownCauseFirstAndNotOnceItsRemedyIsApplied) {
  for (const auto& [mix, known] : known_causes()) {
    SCOPED_TRACE(mix);
    const Recording as_is("diagnosis", mix);
    const Finding first = as_is.findings().front();
    EXPECT_EQ(std::pair(first.cause, first.basis), known) << first.evidence;
    const Recording remedied("remedies", mix);
    EXPECT_THAT(remedied.findings(), Not(Contains(Field(&Finding::cause, known.first))));
    EXPECT_LT(remedied.facts.times.gpu_us.p95, as_is.facts.times.gpu_us.p05);
  }
}

TEST(RecordedDiagnosis, TheResultsFolderHasEveryCauseFoundAndRemoved) {
  const Tables tables = read_results(SOURCE_DIR "/results/h100").tables;
  ASSERT_EQ(tables.at("diagnosis").size(), known_causes().size());
  for (const Row& row : tables.at("diagnosis")) {
    EXPECT_EQ(row.labels.at("expected"), known_causes().at(row.mix).first);
    EXPECT_EQ(row.labels.at("found"), row.labels.at("expected"));
  }
  ASSERT_EQ(tables.at("remedies").size(), known_causes().size());
  for (const Row& row : tables.at("remedies"))
    EXPECT_EQ(row.labels.at("removed"), "yes") << row.mix;
}

TEST(RecordedDiagnosis, TwoKernelsOfManyTinyBlocksHaveFullBlockSlots) {
  const Recording run("diagnosis", "tiny_blocks");
  ASSERT_EQ(run.trace.tasks.at(1).blocks.size(), 25000U);
  const Finding finding = run.findings().front();
  EXPECT_EQ(finding.title, "Block slots are full");
  EXPECT_THAT(finding.evidence, HasSubstr("at most 32 blocks, and those of iterate have only 4"));
}

TEST(RecordedDiagnosis, FourKernelsThatEndBeforeTheNextLaunchAreLaunchBound) {
  const Finding finding = Recording("diagnosis", "four_tiny").findings().front();
  EXPECT_EQ(finding.title, "Launch-bound");
  EXPECT_THAT(finding.evidence, HasSubstr("us to queue 4 launches"));
}

TEST(RecordedDiagnosis, ACarveOutIsModelledUntilTriedAndDroppedIfTheTrialDoesNotHelp) {
  Recording run("diagnosis", "unlike_shared");
  EXPECT_THAT(run.findings().front().remedy,
              testing::ContainsRegex("With [0-9]+%, the run took 1[0-9]+ us in place of 2"));

  run.facts.carve_out.after_us = run.facts.carve_out.before_us;
  EXPECT_FALSE(suspects_carve_out(run.findings()));

  run.facts.carve_out = {};
  EXPECT_TRUE(suspects_carve_out(run.findings()));
  EXPECT_EQ(run.findings().front().basis, Basis::modelled);
}

TEST(RecordedDiagnosis, QueuesAreNotBlamedIfEveryStreamHasItsOwn) {
  Recording run("diagnosis", "depth_first");
  run.facts.hardware_queues = 32;
  EXPECT_EQ(run.findings().front().cause, "unclear");
}

TEST(RecordedDiagnosis, TheRegisterTaxNamesTheHungriestAndNeedsASlowdown) {
  Recording run("diagnosis", "hungry_member");
  EXPECT_EQ(run.findings().front().remedy, "Launch sgemm_large apart, beside the others.");
  run.facts.tasks.at(1).alone_us *= 2;
  EXPECT_THAT(run.findings(), Not(Contains(Field(&Finding::cause, "register-tax"))));
}

}  // namespace
}  // namespace fatkernel::test
