#include "harness/splice/images.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/splice/image_bytes.hpp"
#include "harness/splice/standalone.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

/// For all of a table but its entry for each block. Two such launches side by side are faster than
/// one of twice the size, and leave room for those entries.
constexpr std::size_t most_record_bytes = 16'000;

/// Where a block table is too large for the parameters, an index takes its place. It has the task
/// of every 2^shift-th block, so that a search starts among a few ranges.
constexpr std::size_t index_entries = 512;
constexpr std::size_t index_bytes = index_entries * sizeof(std::uint16_t);

/// Field by field, since the bytes of a struct's padding would make exports differ from run to run.
void put_prologue(LaunchImage& image, std::size_t offset, Prologue flags, std::size_t prefetches) {
  put(image.parameters, offset + offsetof(ptx::PrologueValues, prefetches), prefetches);
  put(image.parameters, offset + offsetof(ptx::PrologueValues, flags), flags);
}

detail::QueueBuilder list_tasks(const SplicedKernels& kernels, Launches tasks,
                                const Fusion& fusion) {
  const auto* grid = std::get_if<Grid>(&fusion.schedule);
  const auto* queue = std::get_if<WorkQueue>(&fusion.schedule);
  detail::QueueBuilder builder;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const KernelLaunch& launch = *tasks[i];
    const SplicedKernel& kernel = kernels.at(launch.kernel);
    require_arguments(*kernel.facts, launch);
    const std::uint32_t coarsening = grid && kernel.facts->no_loop.empty() ? grid->coarsening : 1;
    std::vector<std::byte> record;
    put(record, 0, ptx::RecordHead::of(launch, coarsening));
    record.insert(record.end(), launch.arguments.begin(), launch.arguments.end());
    builder.add(kernel.body, record,
                static_cast<unsigned>(divide_up(launch.grid.volume(), coarsening)),
                {launch.block.x, launch.block.y, launch.block.z},
                kernel.static_shared_bytes + launch.dynamic_shared_bytes,
                queue && !queue->order.empty() ? queue->order[i] : std::span<const TaskId>());
  }
  return builder;
}

/// Returns the shift.
std::uint32_t append_index(std::vector<std::byte>& image, const detail::TableBuilder& table) {
  const std::uint32_t last_block = table.blocks() - 1;
  const std::uint32_t shift = std::bit_width(last_block / (index_entries - 1));
  for (std::size_t i = 0; i <= (last_block >> shift) + 1; ++i) {
    const auto block = static_cast<std::uint32_t>(std::min<std::size_t>(i << shift, last_block));
    const std::uint32_t task =
        search_ranges(table.view(image.data(), Dispatch::range_search), block);
    put(image, image.size(), static_cast<std::uint16_t>(task));
  }
  return shift;
}

/// Pointers become offsets in the table.
void put_parameters(LaunchImage& image, const ptx::SplicedValues& values, ptx::Variant variant) {
  image.parameters.resize(sizeof values);
  const auto* const bytes = reinterpret_cast<const std::byte*>(&values);
  for (const ptx::AddedParameter& added : ptx::spliced_parameters(variant)) {
    image.parameter_offsets.push_back(added.offset);
    if (added.offset == sizeof values) continue;
    std::memcpy(&image.parameters[added.offset], bytes + added.offset, added.bytes);
    if (!added.points_into_table) continue;
    const std::byte* address = nullptr;
    std::memcpy(static_cast<void*>(&address), bytes + added.offset, sizeof address);
    put(image.parameters, added.offset, address - image.table.data());
    image.table_pointers.push_back(added.offset);
  }
}

void move_table_to_parameters(LaunchImage& image, std::size_t table_bytes) {
  const std::size_t start = image.parameters.size();
  image.parameters.resize(start + table_bytes);
  std::ranges::copy(std::exchange(image.table, {}), &image.parameters[start]);
  image.table_pointers.clear();
  for (LaunchImage::TaskPlaces& places : image.tasks) {
    places.arguments += start;
    places.records += start;
    if (places.prefetches) *places.prefetches += start;
  }
}

}  // namespace

void require_arguments(const ptx::KernelFacts& kernel, const KernelLaunch& task) {
  const std::size_t bytes = kernel.functions.front()->parameter_bytes();
  if (task.arguments.size() == bytes) return;
  throw InputError(fmt::format("kernel {} takes {} bytes of arguments, not {}", task.kernel, bytes,
                               task.arguments.size()));
}

void finish_spliced(LaunchImage& image, const ptx::SplicedValues& values, Prologue prologue,
                    std::size_t prefetches, bool in_parameters, ptx::Variant& variant) {
  // Each size is another kernel to assemble, so there are few.
  if (in_parameters) {
    variant.table_bytes =
        std::clamp<std::size_t>(std::bit_ceil(image.table.size()), 1024, most_table_bytes);
  }
  put_parameters(image, values, variant);
  if (variant.prologue) {
    constexpr std::size_t at = offsetof(ptx::SplicedValues, prologue);
    put_prologue(image, at, prologue, prefetches);
    image.table_pointers.push_back(at + offsetof(ptx::PrologueValues, prefetches));
  }
  if (in_parameters) move_table_to_parameters(image, variant.table_bytes);
}

LaunchImage standalone_image(const ptx::KernelFacts& kernel, const KernelLaunch& task,
                             Prologue prologue, ptx::Variant variant) {
  require_arguments(kernel, task);
  const ptx::Function& entry = *kernel.functions.front();
  const std::size_t offset = detail::align_up(task.arguments.size());
  LaunchImage image{.entry = ptx::standalone_name(entry, variant),
                    .grid = task.grid,
                    .block = task.block,
                    .shared_bytes = task.dynamic_shared_bytes,
                    .cooperative = kernel.cooperative,
                    .may_pad = !kernel.reads_dynamic_shared_size,
                    .parameters = task.arguments,
                    .tasks = {{0, offset + offsetof(ptx::StandaloneValues, records)}}};
  for (const ptx::Variable& own : entry.parameters) image.parameter_offsets.push_back(own.offset);
  for (const ptx::AddedParameter& added : ptx::standalone_parameters(entry, variant, offset)) {
    image.parameter_offsets.push_back(added.offset);
    image.parameters.resize(offset + sizeof(ptx::StandaloneValues));
  }
  if (variant.prologue) put_prologue(image, offset, prologue, 0);
  if (prologue.prefetch && ptx::may_prefetch(entry, variant)) {
    image.tasks[0].prefetches = offset + offsetof(ptx::StandaloneValues, prefetches);
  }
  return image;
}

std::size_t count_fitting_parameters(Launches tasks, bool prefetch) {
  constexpr std::size_t head_bytes =
      sizeof(detail::TaskShape) + sizeof(ptx::RecordHead) + sizeof(detail::BlockRange);
  std::size_t argument_bytes = 0;  // Every record is as large as the largest.
  for (std::size_t count = 0; count < tasks.size(); ++count) {
    argument_bytes = std::max(argument_bytes, detail::align_up(tasks[count]->arguments.size()));
    const std::size_t task_bytes = head_bytes + argument_bytes + (prefetch ? prefetch_bytes : 0);
    if ((count + 1) * task_bytes + index_bytes > most_record_bytes) return count;
  }
  return tasks.size();
}

LaunchImage spliced_image(const SplicedKernels& kernels, Launches tasks, const Fusion& fusion,
                          Prologue prologue, ptx::Variant& variant) {
  const auto* queue = std::get_if<WorkQueue>(&fusion.schedule);
  const bool in_parameters =
      queue == nullptr && std::get<Grid>(fusion.schedule).table_in_parameters;
  const detail::QueueBuilder builder = list_tasks(kernels, tasks, fusion);
  const detail::TableBuilder& table = builder.table();
  prologue.prefetch = prologue.prefetch && variant.prologue;
  const std::size_t list_bytes = prologue.prefetch ? tasks.size() * prefetch_bytes : 0;
  Dispatch dispatch = fusion.dispatch;
  if (in_parameters && table.resolve(dispatch) == Dispatch::block_table &&
      detail::align_up(table.image_bytes(dispatch)) + list_bytes > most_table_bytes) {
    dispatch = Dispatch::range_search;  // The block table does not fit.
  }

  LaunchImage image{.entry = ptx::spliced_entry,
                    .grid = {table.blocks()},
                    .block = {table.threads()},
                    .shared_bytes = table.shared_bytes(),
                    .table = queue != nullptr ? builder.image(dispatch) : table.image(dispatch)};
  ptx::SplicedValues values{};
  if (const Dispatch form = table.resolve(dispatch);
      in_parameters && (form == Dispatch::ladder || form == Dispatch::range_search)) {
    values.index_shift = append_index(image.table, table);
  }
  const std::size_t prefetches = detail::align_up(image.table.size());
  image.table.resize(prefetches + list_bytes);
  std::byte* const base = image.table.data();
  if (queue != nullptr) {
    values.queue = builder.view(base, dispatch, queue->persistent_blocks.has_value());
  } else {
    values.queue.table = table.view(base, dispatch);
  }
  for (std::uint32_t i = 0; i < tasks.size(); ++i) {
    // The table has counted the blocks that are launched. The body must see its own grid.
    const std::size_t at = reinterpret_cast<const std::byte*>(values.queue.table.record(i)) - base;
    const Extent grid = tasks[i]->grid;
    put(image.table, at + offsetof(detail::TaskShape, grid_x), grid.x);
    put(image.table, at + offsetof(detail::TaskShape, grid_y), static_cast<std::uint16_t>(grid.y));
    put(image.table, at + offsetof(detail::TaskShape, grid_z), static_cast<std::uint16_t>(grid.z));
    const std::size_t head = at + sizeof(detail::TaskShape);
    image.tasks.push_back(
        {head + sizeof(ptx::RecordHead), head + offsetof(ptx::RecordHead, block_records)});
    if (prologue.prefetch) image.tasks.back().prefetches = prefetches + (i * prefetch_bytes);
  }

  finish_spliced(image, values, prologue, prefetches, in_parameters, variant);
  return image;
}

}  // namespace fatkernel
