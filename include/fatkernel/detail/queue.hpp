// A work queue: a dispatch table, what each task waits for, and the counters that blocks share.
// The layout makes no CUDA call.
// Not for users: any version may change or remove this file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <fatkernel/detail/lookup.hpp>
#include <fatkernel/detail/table.hpp>
#include <fatkernel/dispatch.hpp>

namespace fatkernel::detail {

/// Each counter has a cache line to itself, so that polling one does not slow the others.
struct alignas(128) Counter {
  /// Of a task: its blocks that have ended, in all launches so far. Of the queue: the launch's
  /// number times 2^32, plus the tickets drawn in it. So nothing is cleared between launches.
  unsigned long long value;
};

/// A task that another waits for.
struct alignas(8) Prerequisite {
  std::uint32_t counter;
  std::uint32_t blocks;
};

struct alignas(alignment) TaskLinks {
  std::uint32_t first_wait, waits;
  std::uint32_t counter;  ///< Where its blocks count themselves out, or 0 if nothing waits for it.
  std::uint32_t unused = 0;  ///< Padding would put stray bytes in the table.
};

static_assert(std::has_unique_object_representations_v<TaskLinks> &&
              std::has_unique_object_representations_v<Prerequisite>);

struct QueueView {
  const TaskLinks* links;  ///< One per task.
  const Prerequisite* waits;
  Counter* counters;     ///< The first hands out tickets.
  std::uint32_t blocks;  ///< Of the tasks. A ticket beyond them says that the queue is empty.
  bool resident;         ///< Whether a block comes back for another ticket.
  TableView table;
};

class QueueBuilder {
 public:
  /// As TableBuilder::add, after the tasks with the given numbers. Returns this task's number.
  std::size_t add(std::uint32_t body, std::span<const std::byte> arguments, dim3 grid, dim3 block,
                  std::size_t shared_bytes, std::span<const std::size_t> after) {
    std::vector<std::uint32_t> earlier;
    for (const std::size_t task : after) {
      if (task >= stands_for_.size()) {
        throw std::invalid_argument("task queue: task " + std::to_string(stands_for_.size()) +
                                    " waits for task " + std::to_string(task) +
                                    ", which was not added before it");
      }
      earlier.insert(earlier.end(), stands_for_[task].begin(), stands_for_[task].end());
    }
    std::ranges::sort(earlier);
    earlier.erase(std::ranges::unique(earlier).begin(), earlier.end());

    const std::uint32_t blocks_before = table_.blocks();
    table_.add(body, arguments, grid, block, shared_bytes);
    if (table_.blocks() == blocks_before) {
      stands_for_.push_back(earlier);  // An empty task passes its own waits on.
      return stands_for_.size() - 1;
    }
    stands_for_.push_back({static_cast<std::uint32_t>(links_.size())});
    links_.push_back(
        {static_cast<std::uint32_t>(waits_.size()), static_cast<std::uint32_t>(earlier.size()), 0});
    blocks_.push_back(table_.blocks() - blocks_before);
    for (const std::uint32_t task : earlier) {
      if (links_[task].counter == 0) links_[task].counter = counters_++;
      waits_.push_back({links_[task].counter, blocks_[task]});
    }
    return stands_for_.size() - 1;
  }

  [[nodiscard]] const TableBuilder& table() const { return table_; }

  /// The queue's bytes: counters, links, waits and the table.
  [[nodiscard]] std::vector<std::byte> image(Dispatch dispatch) const {
    const std::vector<std::byte> table = table_.image(dispatch);
    std::vector<std::byte> bytes(table_offset() + table.size());
    std::ranges::copy(std::as_bytes(std::span(links_)), bytes.data() + links_offset());
    std::ranges::copy(std::as_bytes(std::span(waits_)), bytes.data() + waits_offset());
    std::ranges::copy(table, bytes.data() + table_offset());
    return bytes;
  }

  /// The view of `image(dispatch)` once it has been copied to `address`.
  [[nodiscard]] QueueView view(std::byte* address, Dispatch dispatch, bool resident) const {
    return {reinterpret_cast<const TaskLinks*>(address + links_offset()),
            reinterpret_cast<const Prerequisite*>(address + waits_offset()),
            reinterpret_cast<Counter*>(address),
            table_.blocks(),
            resident,
            table_.view(address + table_offset(), dispatch)};
  }

 private:
  [[nodiscard]] std::size_t links_offset() const { return counters_ * sizeof(Counter); }
  [[nodiscard]] std::size_t waits_offset() const {
    return links_offset() + (links_.size() * sizeof(TaskLinks));
  }
  [[nodiscard]] std::size_t table_offset() const {
    return align_up(waits_offset() + (waits_.size() * sizeof(Prerequisite)));
  }

  TableBuilder table_;
  std::vector<std::vector<std::uint32_t>> stands_for_;  // From the caller's numbers to the table's.
  std::vector<std::uint32_t> blocks_;
  std::vector<TaskLinks> links_;
  std::vector<Prerequisite> waits_;
  std::uint32_t counters_ = 1;
};

}  // namespace fatkernel::detail
