// Does the diagnosis name the right cause? Each mix here is built to have one, and is run as it is
// and with the remedy that the diagnosis gives.
#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/plan/sharing.hpp"

namespace fatkernel::bench {
namespace {

using namespace std::chrono_literals;

using Planner = decltype(Strategy::plan);

struct Case {
  const char* mix;
  const char* cause;
  const char* remedy;
  void (*build)(MixBuilder&, const DeviceSpec&, bool remedied);
  Planner as_is;
  Planner remedied = as_is;
};

void add_iterate(MixBuilder& builder, std::size_t size, unsigned rounds, unsigned threads = 256) {
  const std::string name = fmt::format("iterate[{}]", builder.mix.tasks.size());
  const Range in = builder.input(name + ".in", size);
  builder.add(iterate_task(name, rounds, in, builder.output(name + ".out", size), threads));
}

void follow_last(MixBuilder& builder) {
  builder.mix.tasks.back().after = {builder.mix.tasks.size() - 2};
}

void four_tiny(MixBuilder& builder, const DeviceSpec& /*device*/, bool /*remedied*/) {
  for (int i = 0; i < 4; ++i) builder.triad(4096);
}

void one_large(MixBuilder& builder, const DeviceSpec& /*device*/, bool remedied) {
  add_iterate(builder, remedied ? mebi / 64 : mebi, 2048);
  add_iterate(builder, 4096, 2048);
}

void tiny_blocks(MixBuilder& builder, const DeviceSpec& /*device*/, bool remedied) {
  for (int i = 0; i < 2; ++i) add_iterate(builder, 100'000, 2048, remedied ? 256 : 4);
}

void many_registers(MixBuilder& builder, const DeviceSpec& device, bool remedied) {
  const Range in = builder.input("in", hoard_inputs());
  for (const std::string name : {"first", "second"}) {
    const Range out = builder.output(name + ".out", 3 * device.sm_count * 256);
    builder.add(hoard_task(name, remedied, 200us, in, out));
  }
}

void much_shared(MixBuilder& builder, const DeviceSpec& device, bool remedied) {
  const std::size_t bytes = over_half_an_sm(device) / (remedied ? 2 : 1);
  for (int i = 0; i < 2; ++i) builder.spin(device.sm_count, 100us, bytes);
}

void unlike_shared(MixBuilder& builder, const DeviceSpec& device, bool /*remedied*/) {
  builder.spin(device.sm_count, 100us);
  builder.spin(device.sm_count, 100us, 16384);
}

std::vector<Plan> with_one_carve_out(const Problem& problem) {
  std::vector<Plan> plans = plan_streams(problem);
  align_carve_outs(plans.front().steps, TaskAnalysis(problem));
  return plans;
}

/// Pairs of dependent tasks, a stream to each pair.
void depth_first(MixBuilder& builder, const DeviceSpec& /*device*/, bool remedied) {
  constexpr std::size_t pairs = 24;
  for (std::size_t i = 0; i < 2 * pairs; ++i) {
    builder.spin(1, 200us);
    if (remedied && i >= pairs) builder.mix.tasks.back().after = {i - pairs};
    if (!remedied && i % 2 == 1) follow_last(builder);
  }
}

void one_stream(MixBuilder& builder, const DeviceSpec& /*device*/, bool /*remedied*/) {
  for (int i = 0; i < 6; ++i) builder.spin(16, 50us);
}

/// Only the buffer that they all reuse orders these tasks.
void reused_buffer(MixBuilder& builder, const DeviceSpec& /*device*/, bool remedied) {
  const Range first = builder.spin(16, 50us);
  for (int i = 1; i < 6; ++i) {
    const std::string name = fmt::format("spin[{}]", i);
    builder.add(spin_task(name, 50us, 0, remedied ? builder.output(name, first.size) : first));
  }
}

void long_task_last(MixBuilder& builder, const DeviceSpec& device, bool remedied) {
  if (remedied) builder.spin(4, 100us);
  builder.spin(4 * device.sm_count * device.threads_per_sm / 256, 20us);
  if (!remedied) builder.spin(4, 100us);
}

void one_block_each(MixBuilder& builder, const DeviceSpec& device, bool remedied) {
  const std::size_t pieces = remedied ? device.threads_per_sm / 256 : 1;
  builder.spin(pieces * device.sm_count, std::chrono::nanoseconds(200us) / pieces);
}

void hungry_member(MixBuilder& builder, const DeviceSpec& /*device*/, bool /*remedied*/) {
  builder.sgemm(Tile::large, 128);
  builder.bias_add(16 * mebi);
}

void wide_member(MixBuilder& builder, const DeviceSpec& device, bool /*remedied*/) {
  for (const unsigned threads : {1024, 64}) {
    builder.spin(threads == 1024 ? 1 : 3 * device.sm_count * device.blocks_per_sm, 10us);
    std::get<KernelLaunch>(builder.mix.tasks.back().work).block = {threads};
  }
}

/// Eight passes over two arrays that are larger than L2.
void many_passes(MixBuilder& builder, const DeviceSpec& /*device*/, bool remedied) {
  const Range x = builder.input("x", 16 * mebi);
  const Range y = builder.input("y", x.size);
  const std::size_t tiles = remedied ? 8 : 1;
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    for (int pass = 0; pass < 8; ++pass) {
      builder.add(saxpy_task(fmt::format("saxpy[{}]", builder.mix.tasks.size()),
                             x.part(tile, tiles), y.part(tile, tiles)));
    }
  }
}

void upload_first(MixBuilder& builder, const DeviceSpec& /*device*/, bool remedied) {
  Range in = builder.input("in", 2 * mebi, remedied ? Space::device : Space::pinned);
  if (!remedied) in = builder.copy(in, builder.output("uploaded", in.size));
  builder.triad(in);
}

std::vector<Case> cases() {
  return {
      {"four_tiny", "launch-bound", "fuse them", four_tiny, plan_streams, plan_fat},
      {"one_large", "fills-gpu", "1/64 of its elements", one_large, plan_streams},
      {"tiny_blocks", "block-slots", "blocks of 256 threads", tiny_blocks, plan_streams},
      {"many_registers", "registers", "cap them at 32", many_registers, plan_streams},
      {"much_shared", "shared-memory", "take half as much", much_shared, plan_streams},
      {"unlike_shared", "carve-out", "one carve-out", unlike_shared, plan_streams,
       with_one_carve_out},
      {"depth_first", "hardware-queues", "issue level by level", depth_first, plan_streams},
      {"one_stream", "stream-order", "a stream each", one_stream, plan_serial, plan_streams},
      {"reused_buffer", "dependency-chain", "a buffer each", reused_buffer, plan_graph},
      {"long_task_last", "long-tail", "start it first", long_task_last, plan_fat},
      {"one_block_each", "few-blocks", "more, shorter blocks", one_block_each, plan_serial},
      {"hungry_member", "register-tax", "launch it apart", hungry_member, plan_fat, plan_streams},
      {"wide_member", "width-tax", "launch it apart", wide_member, plan_fat, plan_streams},
      {"many_passes", "memory-bandwidth", "tiles that stay in L2", many_passes, plan_serial},
      {"upload_first", "copies", "keep the input on the GPU", upload_first, plan_serial},
  };
}

Experiment experiment_of(const Case& known, bool remedied) {
  const auto build = [=](MixBuilder& builder, const DeviceSpec& device) {
    known.build(builder, device, remedied);
  };
  Experiment experiment = study_point(
      "diagnosis", known.mix, "", build,
      {remedied ? Strategy{"remedied", known.remedied} : Strategy{"as_is", known.as_is}});
  experiment.studies_findings = true;
  if (remedied) experiment.table = "remedies";
  experiment.add_extras = [=](const Times& /*times*/, Row& row) {
    const bool remains = std::ranges::count(row.findings, known.cause, &Finding::cause) > 0;
    row.labels = {{"expected", known.cause}, {"found", row.limit}};
    if (!remedied) return;
    row.labels = {
        {"cause", known.cause}, {"remedy", known.remedy}, {"removed", remains ? "no" : "yes"}};
  };
  return experiment;
}

}  // namespace

std::vector<Experiment> diagnosis_study() {
  std::vector<Experiment> study;
  for (const Case& known : cases()) {
    for (const bool remedied : {false, true}) study.push_back(experiment_of(known, remedied));
  }
  return study;
}

}  // namespace fatkernel::bench
