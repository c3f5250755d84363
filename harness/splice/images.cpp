#include "harness/splice/images.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/splice/splice.hpp"
#include "harness/splice/standalone.hpp"
#include "harness/splice/to_dim3.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

void require_arguments(const ptx::KernelFacts& kernel, const BoundLaunch& task) {
  const std::size_t bytes = kernel.functions.front()->parameter_bytes();
  if (task.arguments.size() == bytes) return;
  throw InputError(fmt::format("kernel {} takes {} bytes of arguments, not {}", task.launch->kernel,
                               bytes, task.arguments.size()));
}

template <class T>
void put(std::vector<std::byte>& bytes, std::size_t offset, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "padding has no set value");
  const auto own = std::as_bytes(std::span(&value, 1));
  bytes.resize(std::max(bytes.size(), offset + own.size()));
  std::ranges::copy(own, &bytes[offset]);
}

/// Field by field, since the bytes of a struct's padding would make exports differ from run to run.
void put_prologue(LaunchImage& image, std::size_t offset, Prologue prologue) {
  image.prologue_offset = offset;
  put(image.parameters, offset + offsetof(Prologue, prefetches), prologue.prefetches);
  put(image.parameters, offset + offsetof(Prologue, release_first), prologue.release_first);
  put(image.parameters, offset + offsetof(Prologue, wait_first), prologue.wait_first);
  put(image.parameters, offset + offsetof(Prologue, wait_last), prologue.wait_last);
}

}  // namespace

LaunchImage standalone_image(const ptx::KernelFacts& kernel, const BoundLaunch& task,
                             Prologue prologue, ptx::Variant variant) {
  require_arguments(kernel, task);
  const ptx::Function& entry = *kernel.functions.front();
  LaunchImage image{.entry = ptx::standalone_name(entry, variant),
                    .grid = task.launch->grid,
                    .block = task.launch->block,
                    .shared_bytes = task.launch->dynamic_shared_bytes,
                    .cooperative = kernel.cooperative,
                    .may_pad = !kernel.reads_dynamic_shared_size,
                    .parameters = task.arguments,
                    .argument_offsets = {0}};
  for (const ptx::Variable& own : entry.parameters) image.parameter_offsets.push_back(own.offset);
  const std::size_t offset = detail::align_up(task.arguments.size());
  if (variant.prologue) put_prologue(image, offset, prologue);
  if (variant.traced) put(image.parameters, offset + sizeof(Prologue), task.records);
  for (const ptx::AddedParameter& added : ptx::standalone_parameters(variant, offset)) {
    image.parameter_offsets.push_back(added.offset);
  }
  return image;
}

LaunchImage spliced_image(const SplicedKernels& kernels, std::span<const BoundLaunch> tasks,
                          const Step& step, const Dependencies& order, Prologue prologue,
                          ptx::Variant variant) {
  detail::QueueBuilder queue;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const KernelLaunch& launch = *tasks[i].launch;
    const SplicedKernel& kernel = kernels.at(launch.kernel);
    require_arguments(*kernel.facts, tasks[i]);
    std::vector<std::byte> record;
    const std::uint32_t coarsening = kernel.facts->no_loop.empty() ? step.coarsening : 1;
    const auto blocks = static_cast<unsigned>(divide_up(launch.grid.volume(), coarsening));
    put(record, 0, ptx::RecordHead::of(tasks[i], coarsening));
    record.insert(record.end(), tasks[i].arguments.begin(), tasks[i].arguments.end());
    queue.add(kernel.body, record, blocks, to_dim3(launch.block),
              kernel.static_shared_bytes + launch.dynamic_shared_bytes,
              order.empty() ? std::span<const TaskId>() : order[i]);
  }
  const detail::TableBuilder& table = queue.table();
  LaunchImage image{
      .entry = ptx::spliced_entry,
      .grid = {table.blocks()},
      .block = {table.threads()},
      .shared_bytes = table.shared_bytes(),
      .table = variant.queue ? queue.image(step.dispatch) : table.image(step.dispatch)};

  std::byte* const base = image.table.data();
  ptx::SplicedValues values{};
  if (variant.queue) {
    values.queue = queue.view(base, step.dispatch, step.form == Form::resident);
  } else {
    values.queue.table = table.view(base, step.dispatch);
  }
  for (std::uint32_t i = 0; i < tasks.size(); ++i) {
    // The table has counted the blocks that are launched. The body must see its own grid.
    const std::size_t at = reinterpret_cast<const std::byte*>(values.queue.table.record(i)) - base;
    const Extent grid = tasks[i].launch->grid;
    put(image.table, at + offsetof(detail::TaskShape, grid_x), grid.x);
    put(image.table, at + offsetof(detail::TaskShape, grid_y), static_cast<std::uint16_t>(grid.y));
    put(image.table, at + offsetof(detail::TaskShape, grid_z), static_cast<std::uint16_t>(grid.z));
    image.argument_offsets.push_back(at + sizeof(detail::TaskShape) + sizeof(ptx::RecordHead));
  }
  image.parameters.resize(sizeof values);
  const auto* const bytes = reinterpret_cast<const std::byte*>(&values);
  for (const ptx::AddedParameter& added : ptx::spliced_parameters(variant)) {
    image.parameter_offsets.push_back(added.offset);
    std::memcpy(&image.parameters[added.offset], bytes + added.offset, added.bytes);
    if (!added.points_into_table) continue;
    const std::byte* address = nullptr;
    std::memcpy(static_cast<void*>(&address), bytes + added.offset, sizeof address);
    put(image.parameters, added.offset, address - base);
    image.table_pointers.push_back(added.offset);
  }
  if (variant.prologue) put_prologue(image, offsetof(ptx::SplicedValues, prologue), prologue);
  return image;
}

}  // namespace fatkernel
