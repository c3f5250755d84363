// When does a copy overlap a kernel at all? From each kind of host memory, and within the GPU.
#include <chrono>
#include <functional>
#include <map>

#include <fmt/core.h>

#include "bench/study.hpp"
#include "bench/study_tasks.hpp"
#include "harness/measure/overlap.hpp"

namespace fatkernel::bench {
namespace {

constexpr std::size_t chunks = 4;
constexpr unsigned rounds = 2048;  // On an H100 the kernel then takes about as long as its upload.
constexpr double least_gain = 1.05;

/// Each chunk is uploaded and worked on. A kernel reads mapped memory in place, with no copy.
void add_chunks(MixBuilder& builder, Space space, std::size_t size) {
  const Range host = builder.input("host", chunks * size, space);
  const Range in = space == Space::mapped ? host : builder.output("in", chunks * size);
  const Range out = builder.output("out", chunks * size);
  for (std::size_t i = 0; i < chunks; ++i) {
    if (space != Space::mapped) builder.copy(host.part(i, chunks), in.part(i, chunks));
    builder.add(iterate_task(fmt::format("iterate[{}]", i), rounds, in.part(i, chunks),
                             out.part(i, chunks)));
  }
}

/// A kernel of a set length, and then a copy within the GPU that needs nothing of it.
void add_local_copy(MixBuilder& builder, std::size_t spin_blocks, std::size_t size) {
  builder.spin(spin_blocks, std::chrono::microseconds(200));
  builder.copy(builder.input("from", size), builder.output("to", size));
}

/// Notes, for each kind, the size from which two streams gain at every larger size too.
void find_break_even(std::span<Row> rows) {
  std::map<std::pair<std::string, std::string>, Times> serial;
  for (const Row& row : rows) {
    if (row.strategy == baseline_strategy && row.times) serial[{row.mix, row.params}] = *row.times;
  }
  const auto note_first = [&](const char* measure, double (*time_us)(const Times&)) {
    std::map<std::string, Row*> first_of_run;  // The sizes ascend.
    for (Row& row : rows) {
      const auto baseline = serial.find({row.mix, row.params});
      if (row.strategy == baseline_strategy || !row.times || baseline == serial.end()) continue;
      if (time_us(baseline->second) < least_gain * time_us(*row.times)) {
        first_of_run.erase(row.mix);
      } else {
        first_of_run.try_emplace(row.mix, &row);
      }
    }
    for (const auto& [mix, row] : first_of_run) {
      row->add_note(fmt::format("two streams gain 5% or more in {} from this size on", measure));
    }
  };
  note_first("gpu_us", [](const Times& times) { return times.gpu_us.median; });
  note_first("wall_us", [](const Times& times) { return times.wall_us; });
}

}  // namespace

std::vector<Experiment> copy_kind_study() {
  std::vector<Experiment> study;
  const auto sweep = [&](const char* mix, bool has_copies, auto add_tasks) {
    for (std::size_t bytes = 1 << 10; bytes <= 64 << 20; bytes *= 2) {
      Experiment& point = study.emplace_back(study_point(
          "copy_kind", mix, fmt::format("bytes={}", bytes), {},
          {{baseline_strategy, plan_serial}, streams_up_to("two_streams", 2)},
          has_copies ? FollowUp(std::bind_front(add_overlap, "copies_us")) : FollowUp()));
      point.build = [=](MixBuilder& builder, const DeviceSpec& device) {
        add_tasks(builder, device, bytes / sizeof(float));
      };
      point.sum_up = find_break_even;
    }
  };
  for (const auto& [name, kind] :
       {std::pair("pageable", Space::pageable), std::pair("pinned", Space::pinned),
        std::pair("mapped", Space::mapped)}) {
    sweep(name, kind != Space::mapped,
          [space = kind](MixBuilder& builder, const DeviceSpec&, std::size_t size) {
            add_chunks(builder, space, size);
          });
  }
  sweep("device_with_room", true,
        [](MixBuilder& builder, const DeviceSpec& device, std::size_t size) {
          add_local_copy(builder, device.sm_count, size);
        });
  sweep("device_when_full", true,
        [](MixBuilder& builder, const DeviceSpec& device, std::size_t size) {
          add_local_copy(builder, device.sm_count * (device.threads_per_sm / 256), size);
        });
  return study;
}

}  // namespace fatkernel::bench
