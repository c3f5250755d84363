#include "harness/diagnose/facts_json.hpp"

#include <nlohmann/json.hpp>

#include "harness/report/device_json.hpp"
#include "harness/report/json_file.hpp"

namespace fatkernel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summary, median, p05, p95, noise)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Times, gated, samples, gpu_us, wall_us, submit_us)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BlockResources, registers, threads, shared_bytes, occupancy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KnownTask, what, needs, alone, alone_us, bus_bytes, flops)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KnownStep, tasks, lane, after, beside, footprint, sms, loops)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CarveOutTrial, settled, pct, before_us, after_us)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunFacts, device, times, trace_overhead_pct, as_graph,
                                   hardware_queues, tasks, steps, carve_out)

constexpr int facts_format_version = 1;

std::string format_facts(const RunFacts& facts) {
  nlohmann::json json = facts;
  json["format_version"] = facts_format_version;
  if (facts.early_launches > 0) json["early_launches"] = facts.early_launches;
  if (!facts.slower_strategies.empty()) json["slower_strategies"] = facts.slower_strategies;
  if (!facts.fastest_strategy.empty()) json["fastest_strategy"] = facts.fastest_strategy;
  return dump_json(json) + '\n';
}

RunFacts parse_facts(const std::string& text) {
  const nlohmann::json json = parse_versioned(text, facts_format_version);
  auto facts = json.get<RunFacts>();
  facts.early_launches = json.value("early_launches", std::size_t{0});
  facts.slower_strategies = json.value("slower_strategies", std::set<std::string>());
  facts.fastest_strategy = json.value("fastest_strategy", "");
  return facts;
}

}  // namespace fatkernel
