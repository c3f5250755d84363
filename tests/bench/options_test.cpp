#include "bench/options.hpp"

#include "harness/model/errors.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::bench {
namespace {

using testing::ElementsAre;

Options parse(std::vector<const char*> flags) {
  flags.insert(flags.begin(), "fatkernel-bench");
  return parse_options(static_cast<int>(flags.size()), flags.data());
}

TEST(Options, DefaultToWarmWithNoStreamCap) {
  const Options options = parse({});
  EXPECT_THAT(options.settings.caches, ElementsAre(Cache::warm));
  EXPECT_EQ(options.settings.planner.max_streams, no_limit);
  EXPECT_TRUE(options.out.empty());
}

TEST(Options, TakeValuesAfterASpaceOrAnEqualsSign) {
  const Options options =
      parse({"--cache", "both", "--streams=8", "--device", "1", "--out=a b", "--raw-traces",
             "--benchmark_filter=-^sweep", "--benchmark_repetitions=3",
             "--benchmark_list_tests=true", "--benchmark_report_aggregates_only=true"});
  EXPECT_THAT(options.settings.caches, ElementsAre(Cache::warm, Cache::cold));
  EXPECT_EQ(options.settings.planner.max_streams, 8U);
  EXPECT_EQ(options.settings.repetitions, 3U);
  EXPECT_EQ(options.device, 1);
  EXPECT_EQ(options.out, "a b");
  EXPECT_EQ(options.filter, "-^sweep");
  EXPECT_TRUE(options.list && options.raw_traces);
  EXPECT_THAT(options.benchmark_flags, ElementsAre("--benchmark_report_aggregates_only=true"));
  EXPECT_FALSE(parse({"--benchmark_list_tests=false"}).list);
  EXPECT_THAT(parse({"--cache=cold"}).settings.caches, ElementsAre(Cache::cold));
}

TEST(Options, SteerThePlannerAndTheFrames) {
  const Options options =
      parse({"--optimize=wall", "--tune-seconds=0", "--frames=7", "--deadline-us=12.5",
             "--partition", "a + b[1] = 16, c=8", "--partition=d=024"});
  const Settings& settings = options.settings;
  EXPECT_EQ(settings.planner.objective, Objective::wall);
  EXPECT_EQ(settings.planner.tune_seconds, 0);
  EXPECT_EQ(options.frames.count, 7U);
  EXPECT_EQ(options.frames.deadline_us, 12.5);
  using testing::FieldsAre;
  EXPECT_THAT(settings.planner.partitions,
              ElementsAre(FieldsAre(ElementsAre("a", "b[1]"), 16), FieldsAre(ElementsAre("c"), 8),
                          FieldsAre(ElementsAre("d"), 24)));
}

TEST(Options, AMissingValueDoesNotSwallowTheNextFlag) {
  EXPECT_TRUE(parse({"--benchmark_filter=", "--benchmark_list_tests"}).list);
  EXPECT_THROW(parse({"--out=", "--cache=both"}), InputError);
  EXPECT_THROW(parse({"--out", "--cache=both"}), InputError);
  EXPECT_THROW(parse({"--benchmark_filter", "--cache=both"}), InputError);
}

TEST(Options, ALongFlagWithOneDashIsNoFolder) {
  for (const char* typo : {"-optimize=wall", "-out=x", "-output=x", "-o=x", "-out", "-optimize"}) {
    EXPECT_THAT([&] { parse({typo}); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr("takes two dashes")));
  }
  EXPECT_EQ(parse({"-oresults"}).out, "results");
  EXPECT_EQ(parse({"-o", "n=4"}).out, "n=4");
}

TEST(Options, TheLastOfARepeatedFlagCountsAndContextsAddUp) {
  const Options options = parse({"--benchmark_filter=a", "--benchmark_filter=b",
                                 "--benchmark_context=a=b,c=d", "--benchmark_context=e=f"});
  EXPECT_EQ(options.filter, "b");
  EXPECT_THAT(options.context, ElementsAre("a=b", "c=d", "e=f"));
}

TEST(Options, SeveralDevicesDefaultToTheOneDeviceTwice) {
  EXPECT_THAT(parse({"--device", "3"}).study_devices(), ElementsAre(3, 3));
  EXPECT_THAT(parse({"--devices", "2,0,2"}).study_devices(), ElementsAre(2, 0, 2));
  EXPECT_THAT(parse({"--devices", "2, 0"}).study_devices(), ElementsAre(2, 0));
  EXPECT_THAT(parse({"--devices", "2,", "0"}).study_devices(), ElementsAre(2, 0));
  EXPECT_EQ(parse({"--devices", "2,0"}).device, 2);
  EXPECT_EQ(parse({"--devices", "2,0", "--device", "0"}).device, 0);
  std::vector<const char*> many(66, "0");
  many.front() = "--devices";
  EXPECT_THAT([&] { parse(many); }, test::throws<InputError>("--devices: there are over 64"));
}

TEST(Options, TheTwoOutputsMayNotCollide) {
  for (const char* file : {"a", "a/b", "a/b/context.json", "./a/b/mixes.csv"}) {
    EXPECT_THROW(parse({"--out", "a/b/", "--benchmark_out", file}), InputError) << file;
  }
  EXPECT_NO_THROW(parse({"--out", "a/b", "--benchmark_out", "a/b/benchmark.json"}));
}

TEST(Options, ABadFlagIsNamed) {
  for (const std::string flag : {"--streams=0",
                                 "--streams=-1",
                                 "--streams=2.5",
                                 "--streams=99999999999999999999",
                                 "--device=x",
                                 "--devices=0,x",
                                 "--devices=-1",
                                 "--devices=",
                                 "--devices=,",
                                 "--devices=0;1",
                                 "--cache=hot",
                                 "--max-seconds=nan",
                                 "--benchmark_repetitions=0",
                                 "--benchmark_format=csv",
                                 "--benchmark_out_format=xml",
                                 "--benchmark_time_unit=h",
                                 "--benchmark_context=a",
                                 "--benchmark_min_time=1",
                                 "--benchmark_enable_random_interleaving",
                                 "--out=",
                                 "--streams=",
                                 "--raw-traces",
                                 "--frobnicate",
                                 "--optimize=power",
                                 "--tune-seconds=-1",
                                 "--timeout=0",
                                 "--frames=0",
                                 "--deadline-us=soon",
                                 "--plan=",
                                 "--partition=triad",
                                 "--partition=triad=0",
                                 "--partition==8",
                                 "--partition=a+=8",
                                 "--partition=a=8,a=16",
                                 "--partition=a=8.5",
                                 "stray"}) {
    EXPECT_THAT([&] { parse({flag.c_str()}); },
                test::throws<InputError>(flag.substr(0, flag.find('='))));
  }
  EXPECT_THAT(([] { parse({"--out", ""}); }), test::throws<InputError>("--out"));
}

}  // namespace
}  // namespace fatkernel::bench
