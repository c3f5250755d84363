#include "harness/model/mix.hpp"

#include <algorithm>
#include <iterator>

#include "harness/model/errors.hpp"
#include "harness/model/range_map.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel {

std::vector<AddressRange> join_ranges(std::vector<AddressRange> ranges, bool also_neighbours) {
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  std::vector<AddressRange> joined;
  for (const AddressRange& range : ranges) {
    if (joined.empty() || range.begin >= joined.back().end + (also_neighbours ? 1 : 0)) {
      joined.push_back(range);
    }
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

void validate(const Mix& mix) {
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    const Task& task = mix.tasks[id];
    const auto require = [&](bool holds, const char* fault) {
      if (!holds) throw InputError("task " + task.name + ": " + fault);
    };
    for (const Operand& operand : task.operands) {
      const Range& range = operand.range;
      require(range.buffer < mix.buffers.size(), "it uses a buffer that does not exist");
      const std::size_t size = mix.buffers[range.buffer].size;
      require(range.offset <= size && range.size <= size - range.offset,
              "it uses a range that lies outside its buffer");
    }
    require(std::ranges::all_of(task.after, [&](TaskId earlier) { return earlier < id; }),
            "it waits for a task that does not come before it");
    if (task.is_copy()) {
      require(task.operands.size() == 2 && task.operands[0].access == Access::read &&
                  task.operands[1].access == Access::write,
              "a copy must read its first operand and write its second");
      const Range& from = task.operands[0].range;
      const Range& to = task.operands[1].range;
      require(from.size == to.size, "its source and destination differ in size");
      require(mix.buffers[from.buffer].type == mix.buffers[to.buffer].type,
              "its source and destination differ in type");
      require(from.buffer != to.buffer || from.end() <= to.offset || to.end() <= from.offset,
              "its source and destination overlap");
    }
    if (task.rewritable() == nullptr && !task.is<Fill>()) continue;
    for (const Operand& operand : task.operands) {
      require(mix.buffers[operand.range.buffer].space != Space::pageable,
              "a kernel cannot use pageable memory; map the buffer, or copy it to the device");
    }
    const KernelLaunch* launch = task.launch();
    if (launch == nullptr) {
      require(task.operands.size() == 1 && task.operands[0].access == Access::write,
              "a fill must write its one operand");
      continue;
    }
    require(launch->grid.volume() > 0 && launch->block.volume() > 0, "its grid or block is empty");
    const auto fits = [&](std::size_t at) {
      return at + sizeof(void*) <= launch->arguments.size();
    };
    require(launch->pointer_offsets.size() <= task.operands.size() &&
                std::ranges::all_of(launch->pointer_offsets, fits),
            "its arguments do not have a place for each address");
  }
}

std::vector<Region> regions(const Mix& mix) {
  RangeMap<TaskId> writers(mix, Region::no_writer);
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    for (const Operand& operand : mix.tasks[id].operands) {
      if (operand.writes()) writers.assign(operand.range, id);
    }
  }
  std::vector<Region> result;
  for (BufferId buffer = 0; buffer < mix.buffers.size(); ++buffer) {
    const auto& pieces = writers.pieces(buffer);
    for (auto piece = pieces.begin(); std::next(piece) != pieces.end(); ++piece) {
      const std::size_t size = std::next(piece)->first - piece->first;
      result.push_back({{buffer, piece->first, size}, piece->second});
    }
  }
  return result;
}

std::vector<bool> written_buffers(const Mix& mix) {
  std::vector<bool> written(mix.buffers.size());
  for (const Task& task : mix.tasks) {
    for (const Operand& operand : task.operands) {
      if (operand.writes()) written[operand.range.buffer] = true;
    }
  }
  return written;
}

std::vector<BufferId> transferred_buffers(const Mix& mix) {
  std::vector<BufferId> ids;
  for (const Task& task : mix.tasks) {
    if (!task.is_copy() && !task.is<Fill>()) continue;
    for (const Operand& operand : task.operands) {
      const Buffer& buffer = mix.buffers[operand.range.buffer];
      if (buffer.space != Space::pageable && buffer.borrowed == nullptr) {
        ids.push_back(operand.range.buffer);
      }
    }
  }
  sort_unique(ids);
  return ids;
}

std::vector<BufferId> consumed_buffers(const Mix& mix) {
  const std::vector<bool> written = written_buffers(mix);
  std::vector<bool> read(mix.buffers.size());
  for (const Task& task : mix.tasks) {
    for (const Operand& operand : task.operands) {
      if (operand.reads()) read[operand.range.buffer] = true;
    }
  }
  std::vector<BufferId> result;
  for (BufferId id = 0; id < mix.buffers.size(); ++id) {
    const bool has_contents = mix.buffers[id].init.kind != Init::Kind::poison;
    if (read[id] && written[id] && has_contents) result.push_back(id);
  }
  return result;
}

}  // namespace fatkernel
