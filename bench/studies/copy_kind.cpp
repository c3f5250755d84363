// When does a copy overlap a kernel at all, and from what size do two streams pay?
#include <chrono>
#include <optional>

#include <fmt/core.h>

#include "bench/break_even.hpp"
#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/plan/lanes.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t chunks = 4;
// On an H100 the kernel then takes about as long as its upload from 256 KiB on, and longer below.
constexpr unsigned kernel_rounds = 2048;

/// Each chunk is uploaded and worked on. A kernel reads mapped memory in place, with no copy.
void add_chunks(MixBuilder& builder, Space space, std::size_t size) {
  const Range host = builder.input("host", chunks * size, space);
  const Range in = space == Space::mapped ? host : builder.output("in", chunks * size);
  const Range out = builder.output("out", chunks * size);
  for (std::size_t i = 0; i < chunks; ++i) {
    if (space != Space::mapped) builder.copy(host.part(i, chunks), in.part(i, chunks));
    builder.add(iterate_task(fmt::format("iterate[{}]", i), kernel_rounds, in.part(i, chunks),
                             out.part(i, chunks)));
  }
}

/// With the chunks on alternate streams, small kernels also overlap each other. Here they cannot.
Plan copies_beside_kernels(const Problem& problem) {
  std::vector<Step> steps(problem.mix.tasks.size());
  for (TaskId id = 0; id < steps.size(); ++id) {
    steps[id] = {.tasks = {id}, .lane = problem.mix.tasks[id].is_copy() ? 0U : 1U};
  }
  return linked_plan("copies on one, kernels on another", steps, problem.dependencies);
}

struct LoneCopy {
  const char* mix;
  Space from;
  Space to;
  std::size_t bytes_per_us;  // Well below the copy's rate, so that the kernel outlasts it.
  bool fills_gpu = false;
};

/// A kernel that only takes time, and then a copy that needs nothing of it.
void add_lone_copy(MixBuilder& builder, const DeviceSpec& device, LoneCopy copy, std::size_t size) {
  const std::size_t blocks_per_sm = copy.fills_gpu ? device.threads_per_sm / 256 : 1;
  builder.spin(device.sm_count * blocks_per_sm,
               std::chrono::microseconds(100 + (size * sizeof(float) / copy.bytes_per_us)));
  const Range from = builder.input("from", size, copy.from);
  builder.copy(from, builder.output("to", size, copy.to));
}

/// If the copy blocks the host, the kernel is not even launched until it has ended.
Plan copy_first(const Problem& /*problem*/) {
  return {"2 streams, the copy first", {{.tasks = {1}}, {.tasks = {0}, .lane = 1}}};
}

/// Every point runs on one stream and on two. One that has copies also runs `third`.
Experiment copy_point(const char* mix, std::size_t bytes, BuildMix build,
                      std::optional<Strategy> third) {
  std::vector variants = {Strategy{baseline_strategy, plan_serial},
                          streams_up_to("two_streams", 2)};
  if (third) variants.push_back(*third);
  return study_point("copy_kind", mix, fmt::format("bytes={}", bytes), std::move(build), variants,
                     [has_copies = third.has_value()](StudySettings& settings) {
                       settings.traced = false;
                       settings.stopping.max_seconds /= 2;  // There are about a hundred points.
                       if (has_copies) settings.baselines_of = own_plan;
                     });
}

}  // namespace

std::vector<Experiment> copy_kind_study() {
  std::vector<Experiment> study;
  for (const LoneCopy copy :
       {LoneCopy{"pageable_upload", Space::pageable, Space::device, 3'000},
        {"pageable_download", Space::device, Space::pageable, 3'000},
        {"pinned_upload", Space::pinned, Space::device, 10'000},
        {"pinned_download", Space::device, Space::pinned, 10'000},
        {"device_copy", Space::device, Space::device, 100'000},
        {"device_copy_full_gpu", Space::device, Space::device, 100'000, true}}) {
    for (std::size_t bytes = 1 << 10; bytes <= 64 << 20; bytes *= 4) {
      const auto build = [=](MixBuilder& builder, const DeviceSpec& device) {
        add_lone_copy(builder, device, copy, bytes / sizeof(float));
      };
      study.push_back(copy_point(copy.mix, bytes, build, one_plan("copy_first", copy_first)));
    }
  }
  for (const auto& [mix, space] : {std::pair("pageable_chunks", Space::pageable),
                                   {"pinned_chunks", Space::pinned},
                                   {"mapped_chunks", Space::mapped}}) {
    // Finely around the sizes that are in dispute.
    for (std::size_t bytes = 1 << 10; bytes <= 64 << 20; bytes *= bytes < 1 << 20 ? 2 : 4) {
      const auto build = [bytes, from = space](MixBuilder& builder, const DeviceSpec&) {
        add_chunks(builder, from, bytes / sizeof(float));
      };
      std::optional<Strategy> third;
      if (space != Space::mapped) third = one_plan("copy_stream", copies_beside_kernels);
      study.emplace_back(copy_point(mix, bytes, build, third)).sum_up = note_break_even;
    }
  }
  return study;
}

}  // namespace fatkernel::bench
