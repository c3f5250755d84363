// From a table or a queue to a launch. Nothing here depends on the bodies' types.
// Not for users: any version may change or remove this file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include <fatkernel/detail/launcher.hpp>
#include <fatkernel/detail/queue.hpp>
#include <fatkernel/detail/table.hpp>
#include <fatkernel/dispatch.hpp>

namespace fatkernel::detail {

/// A launch with a block for each of the table's, and no parameter yet.
inline Launch size_launch(const void* kernel, const TableBuilder& table) {
  const cudaFuncAttributes attributes = attributes_of(kernel);
  if (std::cmp_greater(table.threads(), attributes.maxThreadsPerBlock)) {
    throw std::invalid_argument(
        "fat kernel: a task has " + std::to_string(table.threads()) +
        " threads per block, but only " + std::to_string(attributes.maxThreadsPerBlock) +
        " fit with the " + std::to_string(attributes.numRegs) +
        " registers of the hungriest body; launch that body apart, or give every body a lower "
        "max_registers");
  }
  allow_shared_memory(kernel, table.shared_bytes());
  return {kernel, {}, table.blocks(), table.threads(), table.shared_bytes()};
}

/// For a kernel that takes a TableView.
inline Launch prepare_fat(const void* kernel, const TableBuilder& table, Dispatch dispatch) {
  if (table.blocks() == 0) return {};
  Launch launch = size_launch(kernel, table);
  launch.memory = upload(table.image(dispatch));
  launch.parameter = bytes_of(table.view(launch.memory.get(), dispatch));
  return launch;
}

/// As many as fit on the device.
inline std::uint32_t resident_blocks(const void* kernel, const TableBuilder& table) {
  allow_shared_memory(kernel, table.shared_bytes());
  int per_sm = 0;
  fatkernel::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                       &per_sm, kernel, static_cast<int>(table.threads()), table.shared_bytes()),
                   "finding how many blocks fit");
  return per_sm * detail::device_attribute(cudaDevAttrMultiProcessorCount);
}

/// For a kernel that takes a QueueView.
inline Launch prepare_queue(const void* kernel, const QueueBuilder& queue, bool resident) {
  if (queue.table().blocks() == 0) return {};
  Launch launch = size_launch(kernel, queue.table());
  if (resident) launch.grid.x = std::min(launch.grid.x, resident_blocks(kernel, queue.table()));
  launch.memory = upload(queue.image(Dispatch::automatic));
  launch.parameter = bytes_of(queue.view(launch.memory.get(), Dispatch::automatic, resident));
  return launch;
}

}  // namespace fatkernel::detail
