#include "harness/report/export/plan_tables.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <fmt/core.h>

#include "harness/model/copies.hpp"
#include "harness/model/dependencies.hpp"
#include "harness/model/prologue.hpp"
#include "harness/report/export/code_tables.hpp"
#include "harness/report/export/text.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel::exporting {
namespace {

/// As cudaMalloc's, so that no two launches' counters share a line.
constexpr std::size_t table_alignment = 256;

/// Returns where they start.
std::size_t append(std::string& pool, std::span<const std::byte> bytes, std::size_t alignment) {
  const std::size_t start = divide_up(pool.size(), alignment) * alignment;
  pool.resize(start);
  pool += as_text(bytes);
  return start;
}

/// A place in the bytes of the tables or of the parameters.
struct Spot {
  bool in_table = false;
  std::size_t at = 0;

  Spot operator+(std::size_t bytes) const { return {in_table, at + bytes}; }
};

class StepTables {
 public:
  StepTables(const ExportRequest& request, const Interface& interface)
      : mix_(request.file.mix),
        program_(request.program),
        interface_(interface),
        code_(request.file.symbols, request.program),
        dependencies_(find_dependencies(mix_)),
        written_(written_buffers(mix_)),
        scalars_of_(mix_.tasks.size()) {
    for (std::size_t row = 0; row < interface.scalars.size(); ++row) {
      const std::vector<TaskId>& tasks = interface.scalars[row].entry.tasks;
      for (std::size_t i = 0; i < tasks.size(); ++i) scalars_of_[tasks[i]].push_back({row, i});
    }
  }

  /// Adds what the step needs to the other tables, and returns its own row.
  std::string add(const Step& step, Prologue prologue) {
    const std::size_t first_wait = waits_.size();
    for (const StepId earlier : step.after) waits_.push_back(std::to_string(earlier));
    return fmt::format("{{{}, {}, {{{}, {}}}, {}}}", add_work(step, prologue), step.lane,
                       first_wait, step.after.size(), step.blocking);
  }

  [[nodiscard]] std::string text() const {
    std::string text = code_.text();
    text += define_bytes("parameter_bytes", parameter_bytes_);
    text += define_bytes("table_bytes", table_bytes_);
    text += define_table("Patch", "patches", patches_);
    text += define_table("Launch", "launches", launches_);
    text += define_table("Copy", "copies", copies_);
    text += define_table("Fill", "fills", fills_);
    text += define_table("std::size_t", "waits", waits_);
    return text;
  }

 private:
  struct ScalarUse {
    std::size_t row, element;
  };

  std::string add_work(const Step& step, Prologue prologue) {
    const Task& first = mix_.tasks[step.tasks.front()];
    if (first.is_copy()) {
      const std::size_t row = copies_.size();
      for (const auto& [from, to] : join_copies(mix_, step.tasks)) {
        copies_.push_back(fmt::format("{{{}, {}, {}}}", place(from), place(to), mix_.bytes(from)));
      }
      return fmt::format("Work::copy, {{{}, {}}}", row, copies_.size() - row);
    }
    if (const auto* fill = std::get_if<Fill>(&first.work)) {
      add_fill(first.operands.front().range, fill->bits);
      return fmt::format("Work::fill, {{{}, 1}}", fills_.size() - 1);
    }
    add_launch(step, image_of(step, prologue));
    return fmt::format("Work::launch, {{{}, 1}}", launches_.size() - 1);
  }

  [[nodiscard]] std::size_t offset_bytes(const Range& range) const {
    return range.offset * mix_.element_bytes(range);
  }

  [[nodiscard]] std::string place(const Range& range) const {
    return fmt::format("{{{}, {}}}", range.buffer, offset_bytes(range));
  }

  void add_fill(const Range& range, std::uint64_t bits) {
    const std::size_t width = 8 * mix_.element_bytes(range);
    const std::uint64_t element = bits & (~std::uint64_t{0} >> (64 - width));
    std::uint64_t pattern = 0;
    for (std::size_t shift = 0; shift < 64; shift += width) pattern |= element << shift;
    fills_.push_back(fmt::format("{{{}, {}, {:#x}}}", place(range), mix_.bytes(range), pattern));
  }

  [[nodiscard]] LaunchImage image_of(const Step& step, Prologue prologue) const {
    static constexpr Prefetch placeholder{};
    if (step.prefetch) prologue.prefetches = &placeholder;
    std::vector<BoundLaunch> bound;
    bound.reserve(step.tasks.size());
    for (const TaskId id : step.tasks) {
      const auto& launch = std::get<KernelLaunch>(mix_.tasks[id].work);
      bound.push_back({&launch, launch.arguments, nullptr});
    }
    if (!step.fused()) return program_.alone(bound.front(), prologue);
    const Dependencies order =
        step.form == Form::grid ? Dependencies() : dependencies_among(step.tasks, dependencies_);
    return program_.fused(bound, step, order, prologue);
  }

  void add_launch(const Step& step, const LaunchImage& image) {
    const Spot parameters{false, append(parameter_bytes_, image.parameters, 8)};
    const Spot arguments = image.table.empty()
                               ? parameters
                               : Spot{true, append(table_bytes_, image.table, table_alignment)};
    for (const std::size_t at : image.table_pointers) {
      std::uint64_t offset = 0;
      std::memcpy(&offset, &image.parameters[at], sizeof offset);
      patch(parameters + at, "table", 0, arguments.at + offset);
    }
    for (std::size_t i = 0; i < step.tasks.size(); ++i) {
      patch_arguments(step.tasks[i], arguments + image.argument_offsets.at(i));
    }
    if (step.prefetch && image.prologue_offset) {
      add_prefetches(step, parameters + (*image.prologue_offset + offsetof(Prologue, prefetches)));
    }
    const std::size_t static_bytes = image.binary->code.entries.at(image.entry).static_shared_bytes;
    const auto extent = [](Extent e) { return fmt::format("{{{}, {}, {}}}", e.x, e.y, e.z); };
    launches_.push_back(fmt::format(
        "{{{}, {}, {}, {}, {}, {}, {}, {}, {}}}", code_.kernel(image), extent(image.grid),
        extent(image.block),
        image.may_pad ? step.padded(image.shared_bytes, static_bytes) : image.shared_bytes,
        parameters.at, image.cooperative, step.start != Start::after_end, step.urgent,
        step.carve_out_pct ? int{*step.carve_out_pct} : -1));
  }

  void patch_arguments(TaskId id, Spot arguments) {
    const Task& task = mix_.tasks[id];
    const std::vector<std::size_t>& pointers = task.launch()->pointer_offsets;
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      const Range& range = task.operands[i].range;
      patch(arguments + pointers[i], "address", range.buffer, offset_bytes(range));
    }
    for (const auto& [row, element] : scalars_of_[id]) {
      patch(arguments + interface_.scalars[row].scalar.offset, "scalar", row, element);
    }
  }

  void add_prefetches(const Step& step, Spot pointer) {
    // The placeholder's address would make two exports of one plan differ.
    std::fill_n(&parameter_bytes_[pointer.at], sizeof(void*), '\0');
    const std::size_t start = append(table_bytes_, {}, table_alignment);
    patch(pointer, "table", 0, start);
    for (const PlannedPrefetch& planned : plan_prefetches(mix_, step, written_)) {
      const Prefetch entry{nullptr, planned.slice_bytes, planned.bytes};
      const Spot spot{true, append(table_bytes_, std::as_bytes(std::span(&entry, 1)), 1)};
      if (planned.bytes != 0) patch(spot, "prefetch", planned.buffer, planned.offset_bytes);
    }
  }

  void patch(Spot spot, const char* value, std::size_t row, std::size_t offset) {
    patches_.push_back(
        fmt::format("{{{}, {}, Value::{}, {}, {}}}", spot.in_table, spot.at, value, row, offset));
  }

  const Mix& mix_;
  const PtxProgram& program_;
  const Interface& interface_;
  CodeTables code_;
  Dependencies dependencies_;
  std::vector<bool> written_;
  std::vector<std::vector<ScalarUse>> scalars_of_;  // For each task.
  std::string parameter_bytes_, table_bytes_;
  std::vector<std::string> patches_, launches_, copies_, fills_, waits_;
};

std::string argument_tables(const Mix& mix, const Interface& interface) {
  const std::vector<bool> used = used_buffers(mix);
  const std::vector<bool> written = written_buffers(mix);
  std::vector<std::string> buffers;
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    const std::string& name = interface.buffers[id];
    const std::string home = interface.symbol_of.contains(id)
                                 ? fmt::format("{}, 0", interface.symbol_of.at(id))
                                 : fmt::format("-1, offsetof(Arguments, {})", name);
    buffers.push_back(fmt::format("{{\"{}\", {}, {}, {}, {}, {}}}", name, home,
                                  mix.buffers[id].bytes(), size_of(mix.buffers[id].type), used[id],
                                  written[id]));
  }
  std::vector<std::string> scalars;
  scalars.reserve(interface.scalars.size());
  for (const ScalarField& field : interface.scalars) {
    scalars.push_back(fmt::format("{{\"{0}\", offsetof(Arguments, {0}), {1}, {2}, {3}}}",
                                  field.name, size_of(field.scalar.type), field.entry.tasks.size(),
                                  field.scalar.is_fixed));
  }
  return define_table("Buffer", "buffers", buffers) + define_table("Scalar", "scalars", scalars);
}

}  // namespace

std::string plan_tables(const ExportRequest& request, const Interface& interface) {
  StepTables tables(request, interface);
  const std::vector<Prologue> prologues = prologues_of(request.plan);
  std::vector<std::string> planned(request.plan.steps.size());
  for (StepId id = 0; id < planned.size(); ++id) {
    planned[id] = tables.add(request.plan.steps[id], prologues[id]);
  }
  std::vector<std::string> serial(request.file.mix.tasks.size());
  for (TaskId id = 0; id < serial.size(); ++id) serial[id] = tables.add({.tasks = {id}}, {});
  return fmt::format("{}{}{}{}", argument_tables(request.file.mix, interface), tables.text(),
                     define_table("Step", "plan_steps", planned),
                     define_table("Step", "serial_steps", serial));
}

}  // namespace fatkernel::exporting
