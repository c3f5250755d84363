#include "tests/support/planning.hpp"

#include <algorithm>
#include <random>

#include "bench/declared_costs.hpp"
#include "bench/random_mix.hpp"
#include "tests/support/random_mix.hpp"

namespace fatkernel::test {

FakeCosts::FakeCosts() {
  for (const char* name :
       {"bias_add", "triad", "saxpy", "dot", "sgemm_small", "sgemm_large", "spin"}) {
    kernels[name] = bench::declared_costs().traits(name);
  }
}

KernelTraits FakeCosts::traits(const std::string& kernel) const { return kernels.at(kernel); }

FusionCost FakeCosts::fusion_cost(const std::set<std::string>& names) const {
  if (names.contains(refused)) return {.refusal = refused + " is refused"};
  int registers = 0;
  for (const std::string& name : names) registers = std::max(registers, kernels.at(name).registers);
  return {.registers = registers, .max_block_threads = 512, .looping_registers = registers + 8};
}

const Problem& PlanningTest::problem() {
  dependencies_ = find_dependencies(builder.mix);
  return problem_.emplace(builder.mix, dependencies_, device, costs, planner, timings);
}

void PlanningTest::draw(unsigned seed) {
  std::mt19937 random(seed);
  const auto one_in = [&](unsigned n) { return random() % n == 0; };
  builder = {};
  if (seed % 2 == 0) {
    builder.mix = random_mix(seed, seed % 24);
  } else {
    bench::add_random_mix(builder, seed, seed % 24);
  }
  timings.clear();
  for (Task& task : builder.mix.tasks) {
    auto& shape = std::get<KernelLaunch>(task.work);
    if (one_in(10)) shape.block = shape.kernel == "sgemm_large" ? Extent{7, 5, 3} : Extent{1024};
    if (one_in(10)) shape.dynamic_shared_bytes = (1 + (random() % 200)) << 10;
    if (one_in(20)) shape.grid = {0x50000000};
    if (one_in(20)) task.work = LibraryCall();
    const double block_us = one_in(5) ? 50 : 1;
    if (seed % 3 != 0) timings.push_back({block_us, block_us * (one_in(4) ? 100 : 1)});
  }
  costs = {};
  if (one_in(3)) costs.refused = "triad";
  if (one_in(4)) costs.kernels["saxpy"].no_loop = "it leaves early";
  if (one_in(4)) costs.kernels["sgemm_small"].no_early_start = "it uses __ldg";
  costs.overlaps = !one_in(5);
  device = nominal_h100();
  if (one_in(5)) device.sm_groups = 0;
  planner = {.max_streams = one_in(3) ? no_limit : 1 + (random() % 5),
             .objective = one_in(3) ? Objective::wall : Objective::gpu,
             .tune_seconds = one_in(4) ? 0.0 : 1.0};
}

std::string PlanningTest::fault_in_launch(const Step& step) const {
  std::set<std::string> names;
  std::set<std::size_t> block_sizes;
  std::size_t shared_bytes = step.min_shared_bytes;
  std::size_t blocks = 0;
  for (const TaskId task : step.tasks) {
    const KernelLaunch* shape = builder.mix.tasks[task].launch();
    if (shape == nullptr) {
      return step.fused() || step.start != Start::after_end ? "a library call is misused" : "";
    }
    const KernelTraits traits = costs.traits(shape->kernel);
    const bool waits_inside = step.form != Form::grid || step.start == Start::early;
    if (waits_inside && !traits.no_early_start.empty()) return "a kernel starts too early";
    if (step.form == Form::resident && !traits.no_loop.empty()) return "a kernel cannot loop";
    names.insert(shape->kernel);
    block_sizes.insert(shape->block.volume());
    shared_bytes = std::max(shared_bytes, traits.static_shared_bytes + shape->dynamic_shared_bytes);
    blocks += shape->grid.volume();
  }
  if (step.start != Start::after_end && !costs.overlaps) return "the GPU cannot overlap launches";
  if (shared_bytes > 227 << 10) return "too much shared memory";
  if (!step.fused()) return "";
  const FusionCost fusion_cost = costs.fusion_cost(names);
  const std::size_t threads = *block_sizes.rbegin();
  const int registers =
      step.form == Form::grid ? fusion_cost.registers : fusion_cost.looping_registers;
  if (!fusion_cost.refusal.empty()) return fusion_cost.refusal;
  if (threads > fusion_cost.max_block_threads || threads * registers > 65536)
    return "too large a block";
  if (step.form == Form::resident && block_sizes.size() > 1) return "resident blocks differ";
  return blocks > 0x7fffffff ? "too many blocks" : "";
}

std::string PlanningTest::fault_in(const Plan& plan) const {
  const Mix& mix = builder.mix;
  // The tasks that have surely ended when a step's bodies start, and when it ends.
  std::vector<std::set<TaskId>> by_start(plan.steps.size());
  std::vector<std::set<TaskId>> by_end(plan.steps.size());
  std::map<std::size_t, StepId> last_on_lane;
  std::multiset<TaskId> run;
  for (StepId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    if (step.tasks.empty()) return "an empty step";
    if (std::string fault = fault_in_launch(step); !fault.empty()) return fault;
    std::set<StepId> waits;
    if (const auto last = last_on_lane.find(step.lane); last != last_on_lane.end()) {
      waits.insert(last->second);
      if (step.start == Start::beside && plan.steps[last->second].start == Start::early)
        return "earlier writes may be unseen";
      by_start[id] = step.start == Start::beside ? by_start[last->second] : by_end[last->second];
      by_end[id] = by_end[last->second];
    } else if (step.start != Start::after_end) {
      return "there is nothing to overlap";
    }
    for (const StepId earlier : step.after) {
      if (earlier >= id || !waits.insert(earlier).second) return "a bad edge";
      by_start[id].insert(by_end[earlier].begin(), by_end[earlier].end());
    }
    std::set<TaskId> ended = by_start[id];
    for (const TaskId task : step.tasks) {
      for (TaskId earlier = 0; earlier < task; ++earlier) {
        if (conflict(mix, earlier, task) && !ended.contains(earlier)) return "an edge is lost";
      }
      if (step.form != Form::grid) ended.insert(task);
    }
    by_end[id].insert(by_start[id].begin(), by_start[id].end());
    by_end[id].insert(step.tasks.begin(), step.tasks.end());
    run.insert(step.tasks.begin(), step.tasks.end());
    last_on_lane[step.lane] = id;
  }
  for (TaskId task = 0; task < mix.tasks.size(); ++task) {
    if (run.count(task) != 1) return "a task does not run exactly once";
  }
  std::size_t sms = 0;
  for (const std::size_t part : plan.partition_sms) sms += part;
  return sms > (device.sm_groups == 0 ? 0 : device.sm_count) ? "too many SMs" : "";
}

std::vector<std::vector<TaskId>> groups(const Plan& plan) {
  std::vector<std::vector<TaskId>> result;
  result.reserve(plan.steps.size());
  for (const Step& step : plan.steps) result.push_back(step.tasks);
  return result;
}

}  // namespace fatkernel::test
