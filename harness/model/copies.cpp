#include "harness/model/copies.hpp"

#include <algorithm>
#include <utility>

namespace fatkernel {

Task copy_task(std::string name, Range from, Range to) {
  const auto source = [](const ReadOperand& read, std::size_t i) { return Expected{read(0, i)}; };
  return {std::move(name), Copy(), {{from, Access::read}, {to, Access::write, source}}};
}

std::vector<Transfer> join_copies(const Mix& mix, std::span<const TaskId> copies) {
  const auto continues = [](const Range& first, const Range& second) {
    return first.buffer == second.buffer && first.end() == second.offset;
  };
  std::vector<Transfer> transfers;
  for (const TaskId id : copies) {
    const Transfer next{mix.tasks[id].operands[0].range, mix.tasks[id].operands[1].range};
    // Within one buffer, the joined source could overlap the joined destination.
    if (transfers.empty() || next.from.buffer == next.to.buffer ||
        !continues(transfers.back().from, next.from) || !continues(transfers.back().to, next.to)) {
      transfers.push_back(next);
      continue;
    }
    transfers.back().from.size += next.from.size;
    transfers.back().to.size += next.to.size;
  }
  return transfers;
}

bool blocks_host(const Mix& mix, const Plan& plan) {
  const auto blocks = [&](const Transfer& transfer) {
    const Space to = mix.buffers[transfer.to.buffer].space;
    const bool small_upload = to == Space::device && mix.bytes(transfer.to) <= 64 << 10;
    return to == Space::pageable ||
           (mix.buffers[transfer.from.buffer].space == Space::pageable && !small_upload);
  };
  return !plan.as_graph && std::ranges::any_of(plan.steps, [&](const Step& step) {
    return step.blocking || (mix.tasks[step.tasks.front()].is_copy() &&
                             std::ranges::any_of(join_copies(mix, step.tasks), blocks));
  });
}

}  // namespace fatkernel
