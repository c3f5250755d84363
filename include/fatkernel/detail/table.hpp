// Lays out a dispatch table on the host. It makes no CUDA call.
// Not for users: any version may change or remove this file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <fatkernel/detail/lookup.hpp>
#include <fatkernel/dispatch.hpp>

namespace fatkernel::detail {

class TableBuilder {
 public:
  static constexpr std::uint32_t max_blocks = 0x7fffffff;

  /// Appends a task that runs body number `body` on `arguments`. If it throws, nothing is added.
  void add(std::uint32_t body, std::span<const std::byte> arguments, dim3 grid, dim3 block,
           std::size_t shared_bytes) {
    const std::size_t position = offered_++;
    const auto require = [&](bool holds, const char* rule) {
      if (holds) return;
      throw std::invalid_argument("fat kernel: task " + std::to_string(position) + " (grid " +
                                  text(grid) + ", block " + text(block) + "): " + rule);
    };
    require(block.x <= 1024 && block.y <= 1024 && block.z <= 64 && volume(block) >= 1 &&
                volume(block) <= 1024,
            "a block has 1 to 1,024 threads, and at most 64 in z");
    require(grid.y <= 0xffff && grid.z <= 0xffff, "a grid has at most 65,535 blocks in y and z");
    require(volume(grid) <= max_blocks - blocks(), "one launch has at most 2^31 - 1 blocks");
    require(ranges_.size() < max_tasks, "one launch has at most 2^24 tasks");
    if (volume(grid) == 0) return;

    const auto narrow = [](std::uint64_t value) { return static_cast<std::uint16_t>(value); };
    const TaskShape shape{grid.x,          narrow(grid.y),  narrow(grid.z),       narrow(block.x),
                          narrow(block.y), narrow(block.z), narrow(volume(block))};
    const auto task = static_cast<std::uint32_t>(tasks_.size());
    const auto end = static_cast<std::uint32_t>(blocks() + volume(grid));
    tasks_.push_back({shape, {arguments.begin(), arguments.end()}});
    const std::uint32_t task_blocks = end - blocks();
    if (runs_.empty() || runs_.back().task_blocks != task_blocks ||
        runs_.back().task_and_body % max_bodies != body) {
      runs_.push_back({end, (task * max_bodies) + body, task_blocks, ~0U / task_blocks});
    }
    runs_.back().end = end;
    ranges_.push_back({blocks(), end, (task * max_bodies) + body});
    block_sizes_differ_ = block_sizes_differ_ || (task > 0 && shape.threads != threads_);
    threads_ = std::max<std::uint32_t>(threads_, shape.threads);
    shared_bytes_ = std::max(shared_bytes_, shared_bytes);
    record_bytes_ = std::max(record_bytes_, sizeof(TaskShape) + align_up(arguments.size()));
  }

  /// The fat launch's grid, block and shared memory.
  [[nodiscard]] std::uint32_t blocks() const { return ranges_.empty() ? 0 : ranges_.back().end; }
  [[nodiscard]] std::uint32_t threads() const { return threads_; }
  [[nodiscard]] std::size_t shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] bool block_sizes_differ() const { return block_sizes_differ_; }

  /// The form that `dispatch` stands for with these tasks. `automatic` stays if the runs fit.
  [[nodiscard]] Dispatch resolve(Dispatch dispatch) const {
    if (dispatch != Dispatch::automatic || runs_.size() <= max_runs) return dispatch;
    // A table is not worth more than 32 MiB.
    return blocks() > (1U << 22) ? Dispatch::range_search : Dispatch::block_table;
  }

  [[nodiscard]] std::size_t image_bytes(Dispatch dispatch) const {
    const bool has_entries = resolve(dispatch) == Dispatch::block_table;
    return entries_offset() + (has_entries ? blocks() * sizeof(Assignment) : 0);
  }

  /// The table's bytes: records, then ranges, then the block entries if `dispatch` uses them.
  [[nodiscard]] std::vector<std::byte> image(Dispatch dispatch) const {
    const bool has_entries = resolve(dispatch) == Dispatch::block_table;
    std::vector<std::byte> bytes(image_bytes(dispatch));
    const auto put = [&]<class Part>(std::size_t offset, const Part& value) {
      static_assert(std::has_unique_object_representations_v<Part>, "padding has no set value");
      std::memcpy(&bytes[offset], &value, sizeof value);
    };
    for (std::uint32_t task = 0; task < tasks_.size(); ++task) {
      const BlockRange& range = ranges_[task];
      put(task * record_bytes_, tasks_[task].shape);
      std::ranges::copy(tasks_[task].arguments, &bytes[(task * record_bytes_) + sizeof(TaskShape)]);
      put(ranges_offset() + (task * sizeof range), range);
      for (std::uint32_t block = range.begin; has_entries && block < range.end; ++block) {
        put(entries_offset() + (block * sizeof(Assignment)), range.assign(block));
      }
    }
    return bytes;
  }

  /// The view of `image(dispatch)` once it has been copied to `address`.
  [[nodiscard]] TableView view(const std::byte* address, Dispatch dispatch) const {
    TableView view{address,
                   reinterpret_cast<const BlockRange*>(address + ranges_offset()),
                   reinterpret_cast<const Assignment*>(address + entries_offset()),
                   static_cast<std::uint32_t>(record_bytes_),
                   static_cast<std::uint32_t>(tasks_.size()),
                   resolve(dispatch),
                   block_sizes_differ_,
                   {}};
    if (view.dispatch == Dispatch::automatic) std::ranges::copy(runs_, view.runs);
    return view;
  }

 private:
  struct Task {
    TaskShape shape;
    std::vector<std::byte> arguments;
  };

  static std::uint64_t volume(dim3 extent) { return std::uint64_t{extent.x} * extent.y * extent.z; }
  static std::string text(dim3 extent) {
    return std::to_string(extent.x) + " x " + std::to_string(extent.y) + " x " +
           std::to_string(extent.z);
  }
  [[nodiscard]] std::size_t ranges_offset() const { return tasks_.size() * record_bytes_; }
  [[nodiscard]] std::size_t entries_offset() const {
    return ranges_offset() + (ranges_.size() * sizeof(BlockRange));
  }

  std::vector<Task> tasks_;
  std::vector<BlockRange> ranges_;
  std::vector<Run> runs_;
  std::size_t offered_ = 0;  // Counts empty tasks too, so that errors use the caller's numbering.
  std::uint32_t threads_ = 0;
  bool block_sizes_differ_ = false;
  std::size_t shared_bytes_ = 0;
  std::size_t record_bytes_ = 0;
};

}  // namespace fatkernel::detail
