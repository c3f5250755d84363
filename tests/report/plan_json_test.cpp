#include "harness/report/plan_json.hpp"

#include "bench/experiment.hpp"
#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "tests/support/planning.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/throws.hpp"

namespace fatkernel::test {
namespace {

class PlanFile : public PlanningTest {
 protected:
  [[nodiscard]] SavedPlan read(const std::string& text) const {
    write_files({{scratch.path() / "p.json", text}});
    return read_plan(scratch.path() / "p.json");
  }
  static std::string with_step(const std::string& step) {
    return R"({"format_version": 1, "mix": "m", "tasks": 2, "fingerprint": "f", "summary": "s",
        "explanation": [], "as_graph": false, "partition_sms": [], "steps": [{"tasks": [0]}, )" +
           step + "]}";
  }

  ScratchFolder scratch;
};

TEST_F(PlanFile, EveryPlanReadsBackAsItWas) {
  for (unsigned seed = 10; seed < 16; ++seed) {
    draw(seed);
    for (Plan& plan : plan_auto(problem())) {
      plan.modelled_us.reset();
      plan.explanation = {"a \"quoted\" </script>\nline"};
      const SavedPlan saved = read(format_plan(describe_plan("m", builder.mix, plan), "GPU", {}));
      ASSERT_EQ(saved.plan, plan);
      EXPECT_NO_THROW(saved.require_fit("m", builder.mix));
    }
  }
}

TEST_F(PlanFile, VersionOneMeansWhatItDidWithAByteOrderMarkAndCrLfToo) {
  const std::string step = R"({"tasks": [1], "lane": 2, "after": [0], "dispatch": "ladder",
      "form": "resident", "start": "beside", "urgent": true, "prefetch": true, "carve_out_pct": 0,
      "partition": 1, "resident_blocks": 7, "min_shared_bytes": 9, "blocking": true})";
  const Step expected{
      {1}, 2, {0}, Dispatch::ladder, Form::resident, Start::beside, true, true, 0, 1, 7, 9, true};
  EXPECT_EQ(read("\xEF\xBB\xBF" + with_step("\r\n" + step + "\r\n")).plan.steps.at(1), expected);
}

TEST_F(PlanFile, APlanForAnotherMixIsRefused) {
  bench::add_swarm(builder, 3);
  const SavedPlan saved = describe_plan("old", builder.mix, plan_serial(problem()).at(0));
  const auto fitting = [&] { saved.require_fit("new", builder.mix); };
  builder.mix.tasks[2].after = {0};
  EXPECT_THAT(fitting,
              throws<InputError>("made for old and does not fit new: its kernels, shapes"));
  builder.mix.tasks[2].after = {};
  launch(0).block = {128};
  EXPECT_THAT(fitting, throws<InputError>("its kernels, shapes or dependencies differ"));
  builder.triad(1);
  EXPECT_THAT(fitting, throws<InputError>("that had 3 tasks and this has 4"));
}

TEST_F(PlanFile, AFaultIsNamedWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "p.json: it is cut short"},
      {"{]", "p.json: parse error at line 1"},
      {std::string("\xFF\xFE{\0}\0", 6), "save it as UTF-8"},
      {"[]", "it is not a plan"},
      {R"({"format_version": 2, "steps": []})", "its format_version is 2"},
      {R"({"format_version": 1, "steps": []})", "key 'mix' not found"},
      {std::string(100000, '['), "nested over 8 deep"},
      {with_step(R"({"tasks": [-1]})"), "step 1: tasks: -1 is not a whole number"},
      {with_step(R"({"tasks": [1.5]})"), "1.5 is not a whole number"},
      {with_step(R"({"tasks": 1})"), "tasks is not a list"},
      {with_step(R"({"partition": 256})"), "from 0 to 255"},
      {with_step(R"({"form": "Grid"})"), R"(form: "Grid" is not grid or tickets or resident)"},
      {with_step(R"({"lanes": 1})"), R"(step 1: a step has no key "lanes")"},
      {with_step(R"({"lane": 1, "lane": 2})"), R"(the key "lane" twice)"},
      {with_step(R"({"urgent": 1})"), "/steps/1/urgent"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([&] { (void)read(text); }, throws<InputError>(message));
  }
}

}  // namespace
}  // namespace fatkernel::test
