#include "bench/shares.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "harness/model/dependencies.hpp"

namespace fatkernel::bench {
namespace {

struct Part {
  std::vector<TaskId> tasks;
  std::size_t bytes = 0;
};

std::vector<Part> greatest_parts_first(const Mix& mix) {
  const std::vector<std::size_t> part_of = components(find_dependencies(mix));
  std::vector<Part> parts;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) {
    Part& part = part_of[id] == parts.size() ? parts.emplace_back() : parts[part_of[id]];
    part.tasks.push_back(id);
    for (const Operand& operand : mix.tasks[id].operands) part.bytes += mix.bytes_moved(operand);
  }
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  return parts;
}

Share extract(const Mix& mix, const std::vector<Part>& parts) {
  Share share;
  std::map<BufferId, BufferId> new_buffers;
  std::map<TaskId, TaskId> new_tasks;
  for (const Part& part : parts) {
    share.parts.emplace_back();
    for (const TaskId id : part.tasks) {
      Task task = mix.tasks[id];
      for (TaskId& earlier : task.after) earlier = new_tasks.at(earlier);
      for (Operand& operand : task.operands) {
        BufferId& buffer = operand.range.buffer;
        const auto [entry, is_new] = new_buffers.try_emplace(buffer, share.mix.buffers.size());
        if (is_new) share.mix.buffers.push_back(mix.buffers[buffer]);
        buffer = entry->second;
      }
      share.parts.back().push_back(new_tasks[id] = share.mix.tasks.size());
      share.mix.tasks.push_back(std::move(task));
    }
  }
  return share;
}

}  // namespace

std::vector<Share> share_mix(const Mix& mix, std::size_t count) {
  std::vector<Part> parts = greatest_parts_first(mix);
  std::vector<std::vector<Part>> dealt(std::min(count, parts.size()));
  std::vector<std::pair<std::size_t, std::size_t>> loads(dealt.size());  // Bytes, and then parts.
  for (Part& part : parts) {
    const auto least = std::ranges::min_element(loads);
    *least = {least->first + part.bytes, least->second + 1};
    dealt[least - loads.begin()].push_back(std::move(part));
  }
  std::vector<Share> shares;
  shares.reserve(dealt.size());
  for (const std::vector<Part>& own : dealt) shares.push_back(extract(mix, own));
  return shares;
}

}  // namespace fatkernel::bench
