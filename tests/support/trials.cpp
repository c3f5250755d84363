#include "tests/support/trials.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <random>
#include <string>

#include "bench/mix_builder.hpp"
#include "bench/random_mix.hpp"
#include "harness/plan/check.hpp"
#include "harness/support/arithmetic.hpp"
#include "tests/support/random_mix.hpp"

namespace fatkernel::test {
namespace {

std::size_t task_count_for(unsigned seed) { return 2 + (seed % 23); }

}  // namespace

Mix draw_builtin_mix(unsigned seed) {
  if (seed % 2 == 0) return random_mix(seed, task_count_for(seed));
  bench::MixBuilder builder;
  bench::add_random_mix(builder, seed, task_count_for(seed));
  return builder.mix;
}

Mix draw_mix_from(const Mix& pool, unsigned seed) {
  constexpr std::size_t neighbours = 4;
  std::mt19937 random(seed);
  Mix mix{pool.buffers, {}};
  for (Buffer& buffer : mix.buffers) {
    buffer.expect.reset();
    if (buffer.init.kind == Init::Kind::poison) buffer.init.kind = Init::Kind::random;
  }
  const std::size_t first = neighbours * (seed % divide_up(pool.tasks.size(), neighbours));
  for (TaskId id = 0; id < task_count_for(~seed / 2); ++id) {
    const TaskId drawn = (first + (random() % neighbours)) % pool.tasks.size();
    Task& task = mix.tasks.emplace_back(pool.tasks[drawn]);
    task.name += "#" + std::to_string(id);
    task.after.clear();
    if (id > 0 && random() % 8 == 0) task.after = {random() % id};
  }
  return mix;
}

std::vector<Plan> draw_plans(const Mix& mix, const DeviceSpec& device, const FusionCosts& costs,
                             unsigned seed) {
  constexpr std::ptrdiff_t most_own_plans = 16;
  validate(mix);
  const Dependencies dependencies = find_dependencies(mix);
  const Problem problem{mix, dependencies, device, costs};
  std::vector<Plan> plans = plan_auto(problem);
  for (const Plan& plan : plans) check_plan(problem, plan);
  const auto own =
      std::ranges::find_if(plans, [](const Plan& plan) { return plan.modelled_us.has_value(); });
  if (plans.end() - own > most_own_plans) {
    std::shuffle(own + 1, plans.end(), std::mt19937(seed));
    plans.erase(own + most_own_plans, plans.end());
  }
  return plans;
}

Mix builtin_ring() {
  constexpr std::size_t links = 4;
  constexpr std::size_t size = 65536;
  Mix mix;
  for (std::size_t link = 0; link < links; ++link) {
    mix.buffers.push_back({"sums" + std::to_string(link), size, {Init::Kind::constant, 0}});
  }
  mix.buffers.push_back({"ones", size, {Init::Kind::constant, std::bit_cast<std::uint32_t>(1.0F)}});
  for (std::size_t link = 0; link < links; ++link) {
    mix.tasks.push_back(bench::triad_task("link" + std::to_string(link), {link, 0, size},
                                          {links, 0, size}, {(link + 1) % links, 0, size}));
  }
  return mix;
}

std::vector<Plan> ring_plans(const Mix& ring, const DeviceSpec& device, const FusionCosts& costs) {
  const Dependencies dependencies = find_dependencies(ring);
  const Problem problem{ring, dependencies, device, costs};
  std::vector<Plan> plans = {
      {"resident", {{.tasks = {0, 1, 2, 3}, .form = Form::resident}}},
      {"tickets, as a graph", {{.tasks = {0, 1, 2, 3}, .form = Form::tickets}}, true}};
  for (const Plan& plan : plans) check_plan(problem, plan);
  return plans;
}

}  // namespace fatkernel::test
