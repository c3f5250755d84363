#include "bench/planning/stages.hpp"

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "bench/planning/modelled_trace.hpp"
#include "bench/planning/usage.hpp"
#include "harness/diagnose/diagnosis.hpp"
#include "harness/import/mix_file/mix_file.hpp"
#include "harness/plan/check.hpp"
#include "harness/plan/explain.hpp"
#include "harness/plan/lower.hpp"
#include "harness/report/chrome_trace.hpp"
#include "harness/report/export/export.hpp"
#include "harness/report/html/page.hpp"
#include "harness/report/plan_json.hpp"
#include "harness/report/terminal.hpp"
#include "harness/store/process.hpp"

namespace fatkernel::bench {
namespace {

namespace fs = std::filesystem;

/// Each call ends a stage, which began at the previous one.
class StageLog {
 public:
  StageLog(const char* shape, std::size_t tasks) : shape_(shape), tasks_(tasks) {}

  void end(const char* stage) {
    const double seconds = cpu_seconds() - start_s_;
    total_s_ += seconds;
    print(stage, seconds);
  }
  /// The time since the last stage went into making up traces, and does not count.
  void go_on_with_modelled_traces() {
    trace_ = "modelled";
    start_s_ = cpu_seconds();
  }
  void sum_up() { print("total", total_s_); }

 private:
  void print(const char* stage, double seconds) {
    fmt::print("{},{},{},{},{:.4f},{:.1f}\n", shape_, tasks_, stage, trace_, seconds,
               peak_mb() - start_mb_);
    std::fflush(stdout);
    start_s_ = cpu_seconds();
  }

  const char* shape_;
  std::size_t tasks_;
  const char* trace_ = "";
  double start_s_ = cpu_seconds();
  double start_mb_ = peak_mb();
  double total_s_ = 0;
};

struct Planned {
  Row row;
  Plan plan;
  Trace trace{};
};

/// Each strategy's first plan.
std::vector<Planned> plan_all(const Problem& problem) {
  std::vector<Planned> all;
  for (const Strategy& strategy : strategies()) {
    Row row{.mix = "mix", .strategy = strategy.name, .tasks = problem.mix.tasks.size()};
    if (!strategy.obstacle_to(problem).empty()) continue;
    all.push_back({std::move(row), std::move(strategy.plan(problem).front())});
  }
  return all;
}

void make_up_run(const Problem& problem, Planned& one) {
  one.trace = modelled_trace(problem, one.plan);
  std::uint64_t end_ns = 0;
  for (const TracedTask& task : one.trace.tasks) end_ns = std::max(end_ns, task.blocks[0].end_ns);
  const double us = static_cast<double>(end_ns) / 1000;
  one.row.status = Status::ok;
  one.row.times = Times{.samples = 1, .gpu_us = {us, us, us, 0}, .wall_us = us};
}

/// The last one also has its raw blocks.
void save_run(const Problem& problem, const std::vector<Planned>& all, const fs::path& folder) {
  Results results{{problem.device, "", "", "", "", {}}, {}};
  std::vector<File> files = {plan_file(all.back().row, problem.mix, all.back().plan, {})};
  for (const Planned& one : all) {
    results.tables[mixes_table].push_back(one.row);
    std::ranges::move(trace_files(one.row, one.trace, &one == &all.back()),
                      std::back_inserter(files));
  }
  (void)format_tables(results.tables);
  write_results(folder, results, std::move(files));
}

void convert_traces(const fs::path& folder) {
  const Results results = read_results(folder);
  ChromeTrace chrome(results.context);
  for (const Row& row : results.tables.at(mixes_table)) {
    chrome.add(row, read_trace(folder, results, row).value());
  }
  (void)std::move(chrome).finish();
}

}  // namespace

void measure_stages(const MixText& text, std::size_t tasks) {
  const TemporaryFolder folder;
  const fs::path path = write_mix_file(text, tasks, folder.path());
  const fs::path results = folder.path() / "results";
  const DeviceSpec device = nominal_h100();

  StageLog log(text.name, tasks);
  const MixFile file = load_mix_file(path, {device});
  const PtxProgram program(file.kernels, device, {});
  log.end("load");
  const Dependencies dependencies = find_dependencies(file.mix);
  log.end("dependencies");
  const Problem problem{file.mix, dependencies, device, program, {.tune_seconds = 0}};
  std::vector<Planned> all = plan_all(problem);
  Plan& best = all.back().plan;  // That of `auto`.
  best.explanation = explain(problem, best);
  log.end("plan");
  for (const Planned& one : all) check_plan(problem, one.plan);
  log.end("check");
  for (const Planned& one : all) (void)lower(file.mix, one.plan, program);
  log.end("splice");
  const fs::path plan_path = folder.path() / "plan.json";
  write_files({{plan_path, format_plan(describe_plan("mix", file.mix, best), device.name, {})}});
  read_plan(plan_path).require_fit("mix", file.mix);
  log.end("plan file");
  // The best plan may have partitions, which cannot be exported.
  (void)export_plan({file, program, device, plan_fat(problem).front(), "mix", "fat", ""});
  log.end("export");

  for (Planned& one : all) make_up_run(problem, one);
  log.go_on_with_modelled_traces();
  const TaskAnalysis analysis(problem);
  for (Planned& one : all) {
    one.row.sm = sm_metrics(one.trace);
    one.row.findings = diagnose(gather_facts(analysis, one.plan, one.row, 8), one.trace);
  }
  log.end("diagnose");
  save_run(problem, all, results);
  log.end("results");
  all.clear();  // The last two are other processes' work.
  (void)format_page(results);
  log.end("report");
  convert_traces(results);
  log.end("trace");
  log.sum_up();
}

}  // namespace fatkernel::bench
